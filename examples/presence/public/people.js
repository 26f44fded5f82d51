// The list of people. A change touches only that person's row.
// What people type goes only into textContent.
const list = /** @type {HTMLElement} */ (document.querySelector("#people"));
const template = /** @type {HTMLTemplateElement} */ (document.querySelector("#person"));
const [collator, segmenter] = [new Intl.Collator(), new Intl.Segmenter()];

/** @type {Map<string, any>} Each person's row, by name. */
export const rows = new Map();

/** @param {string} name */
function addRow(name) {
  /** @type {any} */
  const row = template.content.children[0].cloneNode(true);
  const hue = [...name].reduce((sum, letter) => (sum + letter.charCodeAt(0) * 137) % 360, 0);
  row.style.setProperty("--hue", hue);
  row.querySelector(".avatar").textContent = segmenter.segment(name).containing(0)?.segment;
  row.querySelector("bdi").textContent = row.dataset.name = name;
  const others = /** @type {any[]} */ ([...list.children]);
  const next = others.find((other) => collator.compare(name, other.dataset.name) < 0);
  rows.set(name, list.insertBefore(row, next ?? null));
  return row;
}

/**
 * @param {string} name
 * @param {string} status
 * @param {boolean} isMe
 */
export function showPerson(name, status, isMe) {
  const row = rows.get(name) ?? addRow(name);
  row.classList.toggle("me", isMe);
  row.querySelector(".status").textContent = status;
}

/** @param {string} name */
export function removePerson(name) {
  rows.get(name)?.remove();
  rows.delete(name);
}

/** @param {Set<string>} names */
export function keepOnly(names) {
  for (const name of rows.keys()) if (!names.has(name)) removePerson(name);
}
