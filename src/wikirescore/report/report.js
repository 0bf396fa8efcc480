"use strict";
// Users' text reaches the page only as text nodes and attributes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("changes").textContent);
const labels = new Map(data.labels);
const PAGE = 50;
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;
let shown = PAGE;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// The decoder's translation and the winner.
function translations(card) {
  return [0, 1].map((side) => card.parts.map((part) => part[side]).join(""));
}

// Latin names are common in Arabic or Hebrew, and the reverse is rare, so a third of the words is enough.
function isRightToLeft(text) {
  const words = text.split(" ").filter((word) => /\p{L}/u.test(word));
  const count = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  return count > 0 && 3 * count >= words.length;
}

// dir="auto" goes by the first letter alone. This goes by the line, and by other lines of its language.
function directionAmong(lines) {
  const sample = lines.slice(0, 200).join(" ");
  const isUsual = isRightToLeft(sample);
  return (line) => (RIGHT_TO_LEFT.test(line) && (isUsual || isRightToLeft(line)) ? "rtl" : "ltr");
}

const allCards = Object.values(data.systems).flatMap((system) => system.cards);
const sourceDirection = directionAmong(Object.values(data.sentences).map((sentence) => sentence.source));
const targetDirection = directionAmong(allCards.flatMap(translations));

function labelled(text, showLabels) {
  return text.split(/( )/).flatMap((word) => {
    const label = labels.get(word);
    if (!label) return [word];
    if (showLabels) return [word, " ", element("small", element("bdi", `[${label}]`))];
    return [Object.assign(element("abbr", word), { title: label })];
  });
}

// The space after the last word stays outside the mark, unless it is all that changed.
function marked(tag, text) {
  if (!text) return [];
  const words = text.trimEnd() || text;
  return [element(tag, ...labelled(words, true)), text.slice(words.length)];
}

function difference([before, after]) {
  if (before === after) return labelled(after, false);
  return [...marked("del", before), ...marked("ins", after)];
}

function row(name, dir, ...content) {
  const value = Object.assign(element("dd", ...content), { dir });
  return [element("dt", name), value];
}

function textRow(name, text, direction) {
  return text ? row(name, direction(text), text) : [];
}

function drawCard(card) {
  const sentence = data.sentences[card.sentence];
  const [before, after] = translations(card);
  const facts = [
    sentence.list_name && `in ${sentence.list_name}`,
    `the decoder's choice ${card.rank} wins`,
    !before && "its first choice is empty",
    !after && "the winner is empty",
    card.verdict,
  ];
  return element(
    "dl",
    ...row(`id ${sentence.id}`, "ltr", element("small", facts.filter(Boolean).join("; "))),
    ...textRow("source", sentence.source, sourceDirection),
    ...row("change", targetDirection(before + after), ...card.parts.flatMap(difference)),
    ...sentence.references.flatMap((text) => textRow("reference", text, targetDirection)),
    ...textRow("articles", sentence.articles.join(" · "), targetDirection),
  );
}

// Neither case, nor spacing, nor how an accent is encoded should hide a match.
function folded(text) {
  return text.normalize("NFKC").toLowerCase().replaceAll("ς", "σ").replace(/ +/g, " ").trim();
}

function searchable(card) {
  const { source, references, articles } = data.sentences[card.sentence];
  const sides = translations(card);
  const categories = sides.join(" ").split(" ").map((word) => labels.get(word) ?? "");
  return folded([source, ...references, ...articles, ...sides, ...categories].join("\n"));
}

function countOf(matches, system) {
  if (!system.total) return `No sentence changed. ${system.note}`;
  const [count, total] = [matches.length, system.total].map((n) => n.toLocaleString("en"));
  return `${count} of ${total} changed. ${system.note}`;
}

function draw() {
  const name = byId("system").value;
  const system = data.systems[name];
  const query = folded(byId("search").value);
  const order = Number(byId("order").value);
  const matches = system.cards.filter((card) => !query || (card.text ??= searchable(card)).includes(query));
  matches.sort((a, b) => order * (a.gain - b.gain));
  for (const section of document.querySelectorAll(".weights")) {
    section.hidden = section.dataset.system !== name;
  }
  byId("count").textContent = countOf(matches, system);
  byId("sentences").replaceChildren(...matches.slice(0, shown).map(drawCard));
  byId("more").hidden = matches.length <= shown;
}

for (const id of ["system", "search", "order"]) {
  byId(id).addEventListener("input", () => { shown = PAGE; draw(); });
}
byId("more").addEventListener("click", () => { shown += 4 * PAGE; draw(); });
draw();
