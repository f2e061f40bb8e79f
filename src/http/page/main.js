/* Starts each part of the page. They meet in state.js. */

import { startControls } from "./controls.js";
import { startEdits } from "./edits.js";
import { startExpressions } from "./expressions.js";
import { startGestures } from "./gestures.js";
import { startHeader } from "./header.js";
import { startHealth } from "./health.js";
import { startInspector } from "./inspector.js";
import { startKeyboard } from "./keyboard.js";
import { startLink } from "./link.js";
import { startOverlay } from "./overlay.js";
import { startPicture } from "./picture.js";
import { startPlots } from "./plots.js";
import { startProbe } from "./probe.js";
import { startReadings } from "./readings.js";
import { startRecordings } from "./recordings.js";
import { startToken } from "./token.js";
import { startView } from "./view.js";
import { startWaterfall } from "./waterfall.js";

startToken();
startView();
startPicture();
startOverlay();
startProbe();
startGestures();
startKeyboard();
startInspector();
startPlots();
startReadings();
startExpressions();
startWaterfall();
startControls();
startEdits();
startHealth();
startRecordings();
startHeader();
startLink();
