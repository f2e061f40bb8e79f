/* The latest numbers of the selected ROI. Each is a button that plots it. */

import { beforePaint, byId, find, make, rebuild, setPressed, setText, setValue } from "./dom.js";
import { formatValue } from "./format.js";
import { canPlot, isPlotted, togglePlot } from "./plots.js";
import { memberName, on, readingOf, sectionOf, select, state } from "./state.js";

const values = byId("values");
const memberInput = find("member", HTMLInputElement);

function show() {
  const section = sectionOf(state.selected);
  const member = section ? memberName(section, state.member) : "";
  const fields = (section?.fields ?? []).map(({ name }) => name).filter(canPlot);
  byId("member-row").hidden = !section || section.count === 1;
  setText(byId("member-name"), member);
  setValue(memberInput, String(state.member));

  rebuild(values, [member, fields], () =>
    fields.map((field) => {
      const onclick = () => togglePlot(section?.name ?? "", member, field);
      return make(
        "button",
        { value: field, title: field, onclick },
        make("span", {}, field),
        make("data"),
      );
    }),
  );
  for (const button of values.querySelectorAll("button")) {
    setPressed(button, isPlotted(member, button.value));
    setText(button.children[1], formatValue(readingOf(member, button.value)));
  }
}

export function startReadings() {
  on(["setup", "frame", "plots"], beforePaint(show));
  memberInput.onchange = () => {
    const last = (sectionOf(state.selected)?.count ?? 1) - 1;
    select(state.selected, Math.min(Math.max(Math.round(memberInput.valueAsNumber) || 0, 0), last));
  };
}
