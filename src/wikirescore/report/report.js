"use strict";
// Users' text reaches the page only as text nodes and attributes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("changes").textContent);
const labels = new Map(data.labels);
const PAGE = 50;
let shown = PAGE;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function words(text, showLabels) {
  return text.split(" ").flatMap((word, place) => {
    const label = labels.get(word);
    const space = place ? " " : "";
    if (!label) return [space, word];
    if (showLabels) return [space, word, element("small", ` [${label}]`)];
    return [space, Object.assign(element("abbr", word), { title: label })];
  });
}

function difference([before, after]) {
  if (before === after) return [...words(after, false), " "];
  return [["del", before], ["ins", after]]
    .filter(([, text]) => text)
    .flatMap(([tag, text]) => [element(tag, ...words(text, true)), " "]);
}

function card(change) {
  const sentence = data.sentences[change.number];
  const gain = change.gain === null ? "" : `; its own score ${change.gain > 0 ? "+" : ""}${change.gain}`;
  const rows = [
    [`no. ${change.number}`, [element("small", `the decoder's choice ${change.rank} wins${gain}`)]],
    ["source", [sentence.source]],
    ["change", change.parts.flatMap(difference)],
    ["reference", [sentence.reference]],
    ["articles", [sentence.articles.join(" · ")]],
  ].filter(([, content]) => content[0] !== "");
  const cell = (content) => Object.assign(element("dd", ...content), { dir: "auto" });
  return element("dl", ...rows.flatMap(([name, content]) => [element("dt", name), cell(content)]));
}

function searchable(change) {
  const { source, reference, articles } = data.sentences[change.number];
  const sides = [0, 1].map((side) => change.parts.map((part) => part[side]).filter(Boolean).join(" "));
  const categories = sides.join(" ").split(" ").map((word) => labels.get(word) ?? "");
  return [source, reference, ...articles, ...sides, ...categories].join("\n").toLowerCase();
}

function draw() {
  const system = byId("system").value;
  const wanted = byId("search").value.trim().toLowerCase();
  const all = data.systems[system];
  const found = all.filter((change) => (change.text ??= searchable(change)).includes(wanted));
  found.sort((a, b) => Number(byId("order").value) * (a.gain - b.gain));
  for (const section of document.querySelectorAll(".weights")) {
    section.hidden = section.dataset.system !== system;
  }
  const limit = all.length < data.totals[system] ? `; the first ${all.length} are here` : "";
  byId("count").textContent = `${found.length} of ${data.totals[system]} changed${limit}`;
  byId("sentences").replaceChildren(...found.slice(0, shown).map(card));
  byId("more").hidden = found.length <= shown;
}

for (const id of ["system", "search", "order"]) {
  byId(id).addEventListener("input", () => { shown = PAGE; draw(); });
}
byId("more").addEventListener("click", () => { shown += 4 * PAGE; draw(); });
draw();
