/* The fields of the selected ROI. Each is a button that plots it, or shows it in the waterfall. */

import {
  beforePaint,
  byId,
  find,
  make,
  makeUnit,
  rebuild,
  setPressed,
  setText,
  setValue,
} from "./dom.js";
import { formatReading, isRgbaLine } from "./fields.js";
import { isPlotted, togglePlot } from "./plots.js";
import { boxOf, memberName, on, readingOf, sectionOf, select, state } from "./state.js";
import { isInWaterfall, showInWaterfall } from "./waterfall.js";

/** A name and unit with more characters than this get a whole row. */
const HALF_ROW_CHARACTERS = 12;
const values = byId("values");
const memberInput = find("member", HTMLInputElement);

function show() {
  const section = sectionOf(state.selected);
  const member = section ? memberName(section, state.member) : "";
  byId("member-row").hidden = !section || section.count === 1;
  setText(byId("member-name"), member);
  setValue(memberInput, String(state.member));

  if (!section) {
    rebuild(values, null, () => []);
    return;
  }

  rebuild(values, [member, state.member, section.fields], () =>
    section.fields.map((field) => {
      const { name, unit } = field;
      const onclick = () =>
        isRgbaLine(field) ? showInWaterfall(name) : togglePlot(section, state.member, name);
      const className = (name + (unit ?? "")).length > HALF_ROW_CHARACTERS ? "wide" : "";
      return make(
        "button",
        { value: name, title: name, className, onclick },
        make("span", { dir: "auto" }, name),
        make("data"),
        makeUnit(unit),
      );
    }),
  );
  section.fields.forEach((field, i) => {
    const button = values.children[i];
    const value = readingOf(member, field.name);
    setPressed(button, isPlotted(member, field.name) || isInWaterfall(member, field.name));
    setText(button.children[1], formatReading(field, boxOf(section, state.member), value));
  });
}

export function startReadings() {
  on(["setup", "frame", "plots", "waterfall"], beforePaint(show));
  memberInput.onchange = () => {
    const last = (sectionOf(state.selected)?.count ?? 1) - 1;
    select(state.selected, Math.min(Math.max(Math.round(memberInput.valueAsNumber) || 0, 0), last));
  };
}
