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

function articlesOf(card) {
  return card.articles ?? data.sentences[card.sentence].articles;
}

function drawCard(card) {
  const sentence = data.sentences[card.sentence];
  const [before, after] = translations(card);
  const facts = [
    sentence.list_name && `in ${sentence.list_name}`,
    `the decoder's choice ${card.rank} wins`,
    !before && "its first choice is empty",
    !after && "the winner is empty",
  ];
  const verdict = element("strong", card.verdict);
  verdict.className = ["worse", "equal", "better"][Math.sign(card.gain) + 1];
  return element(
    "dl",
    ...row(`id ${sentence.id}`, "ltr", element("small", [...facts.filter(Boolean), ...(card.verdict ? [""] : [])].join("; "), verdict)),
    ...textRow("source", sentence.source, sourceDirection),
    ...row("change", targetDirection(before + after), ...card.parts.flatMap(difference)),
    ...sentence.references.flatMap((text) => textRow("reference", text, targetDirection)),
    ...textRow("for", card.supporting, () => "ltr"),
    ...textRow("against", card.opposing, () => "ltr"),
    ...textRow("Wikipedia", card.phrases, () => "ltr"),
    ...textRow("names", card.entities.join(" · "), targetDirection),
    ...textRow("articles", articlesOf(card).join(" · "), targetDirection),
  );
}

// Neither case, nor spacing, nor how an accent is encoded should hide a match.
function folded(text) {
  return text.normalize("NFKC").toLowerCase().replaceAll("ς", "σ").replace(/ +/g, " ").trim();
}

function searchable(card) {
  const { id, source, references } = data.sentences[card.sentence];
  const sides = translations(card);
  const categories = sides.join(" ").split(" ").map((word) => labels.get(word) ?? "");
  const reasons = [card.supporting, card.opposing, card.phrases, ...card.entities, ...articlesOf(card)];
  const name = typeof id === "string" ? id : "";
  return folded([name, source, ...references, ...reasons, ...sides, ...categories].join("\n"));
}

// Words, and phrases in quotation marks. A card must have them all.
function searchTerms() {
  const terms = folded(byId("search").value).match(/"[^"]+"|\S+/g) ?? [];
  return terms.map((term) => term.replace(/^"(.+)"$/, "$1"));
}

// A phrase can span several marks of the difference, so each of its words is highlighted.
function highlight(root, terms) {
  const words = terms.flatMap((term) => term.split(" ")).filter(Boolean).sort((a, b) => b.length - a.length);
  if (!words.length) return;
  const escaped = words.map((word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  const pattern = new RegExp(`(${escaped.join("|")})`, "iu");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes.filter((node) => node.parentElement.closest("dd:not(:first-of-type)"))) {
    const pieces = node.data.normalize().split(pattern);
    if (pieces.length > 1) node.replaceWith(...pieces.map((piece, n) => (n % 2 ? element("mark", piece) : piece)));
  }
}

async function copy(button) {
  const name = (button.dataset.name ??= button.textContent);
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Not allowed here; see the page's end";
  }
  setTimeout(() => { button.textContent = name; }, 2000);
}

function countOf(matches, system) {
  if (!system.total) return `No sentence changed. ${system.note}`;
  const [count, total] = [matches.length, system.total].map((n) => n.toLocaleString("en"));
  return `${count} of ${total} changed. ${system.note}`;
}

function draw() {
  const name = byId("system").value;
  const system = data.systems[name];
  const terms = searchTerms();
  const order = Number(byId("order").value);
  const matches = system.cards.filter((card) => terms.every((term) => (card.text ??= searchable(card)).includes(term)));
  matches.sort((a, b) => order * (a.gain - b.gain));
  for (const section of document.querySelectorAll(".weights")) {
    section.hidden = section.dataset.system !== name;
  }
  byId("count").textContent = countOf(matches, system);
  byId("sentences").replaceChildren(...matches.slice(0, shown).map(drawCard));
  highlight(byId("sentences"), terms);
  byId("more").hidden = matches.length <= shown;
}

for (const id of ["system", "search", "order"]) {
  byId(id).addEventListener("input", () => { shown = PAGE; draw(); });
}
for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", () => copy(button));
}
byId("more").addEventListener("click", () => { shown += 4 * PAGE; draw(); });
draw();
