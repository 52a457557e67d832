// Live updates, and a few conveniences. Every page works without this file.
//
// The rule: a card that can be decided is never replaced, moved or removed while it is on the screen, and
// typed text is never thrown away. A write that is out of date is switched off where it stands. `data-row`
// marks one write, which is a card of its own or a row of a table.
"use strict";

const INBOX_POLL_MS = 3000;
const BADGE_POLL_MS = 30000;
const REFRESH_GAP_MS = 250;
const ARMING_MS = 600;
const MOST_NEW_AT_ONCE = 100;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const identity = (row) => `${row.dataset.row} ${row.dataset.version}`;
const versionsIn = (root) => Object.fromEntries(all("[data-row]:not(.stale)", root).map((row) => [row.dataset.row, row.dataset.version]));
const inbox = document.getElementById("inbox");
const query = inbox ? new URL(document.body.dataset.page, location.href).search : "";
const isFiltered = [...new URLSearchParams(query).values()].some(Boolean);
const served = new Map(all("[data-live]").map((region) => [region.id, region.outerHTML]));
const streams = new Map();
const partials = new Map();

function say(message) {
  const toast = document.getElementById("toast");
  toast.hidden = !message;
  toast.firstElementChild.textContent = message;
}

async function load(address) {
  const response = await fetch(address, { headers: { "X-Refresh": "1" }, redirect: "error" });
  if (!response.ok) throw new Error(`${address} answered ${response.status}`);
  return response;
}

// A card that has just appeared cannot have been read, so a click on it was meant for something else.
function arm(card) {
  const buttons = all("button.primary, button.if-unticked", card);
  for (const button of buttons) button.disabled = true;
  for (const box of all("input[type=checkbox]", card)) if (sessionStorage.getItem(box.name)) box.checked = false;
  countTicks(card);
  setTimeout(() => {
    for (const button of buttons) button.disabled = card.matches(".stale, .halted");
  }, ARMING_MS);
}

function countTicks(card) {
  const rows = all("[data-row]", card).length;
  const live = all("[data-row]:not(.stale)", card).length;
  const ticked = all("input:checked:enabled", card).length;
  for (const label of all("[data-ticked]", card)) {
    label.textContent = ticked === rows ? `Approve all ${ticked}` : `Approve ${ticked} of ${rows}`;
  }
  for (const button of all("[data-all]", card)) {
    button.textContent = live === rows ? `Reject all ${rows}` : `Reject the other ${live}`;
  }
}

// A halt changes no write, so its card keeps its ticks and notes, and wakes when the halt is lifted.
function markHalted(card, isHalted) {
  if (isHalted === card.classList.contains("halted")) return;
  card.classList.toggle("halted", isHalted);
  if (isHalted) card.append(noteOf("Halted, so it cannot be approved now"));
  else card.querySelector(":scope > .stale-note").remove();
  arm(card);
}

function noteOf(text) {
  const note = document.createElement("p");
  note.className = "stale-note";
  note.setAttribute("role", "status");
  note.textContent = text;
  return note;
}

function newsOf(row, version) {
  if (!version) return `Decided elsewhere, ${inbox && isFiltered ? "changed " : ""}or expired`;
  const news = row.dataset.version === `${version} halted` ? "The halt is lifted" : "This has changed";
  return `${news}. ${inbox ? "See below" : "Refresh to see it"}`;
}

// A row that is switched off is not sent with its table.
function switchOffOutdated(versions) {
  for (const row of all("[data-row]:not(.stale)")) {
    const version = versions[row.dataset.row];
    const card = row.closest("[data-card]");
    const isHalted = version === `${row.dataset.version} halted`;
    if (isHalted || version === row.dataset.version) {
      markHalted(card, isHalted);
      continue;
    }
    row.classList.add("stale");
    (row.querySelector(".aside") ?? row).append(noteOf(newsOf(row, version)));
    if (row !== card) {
      for (const input of all("input", row)) input.disabled = true;
      if (!card.querySelector("[data-row]:not(.stale)")) card.classList.add("stale");
      arm(card);
    }
    if (card.classList.contains("stale")) for (const button of all("button", card)) button.disabled = true;
  }
}

const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

// New writes only ever go to the end, so none joins a table that somebody is reading.
async function extendInbox(versions) {
  const shown = versionsIn(inbox);
  const missing = Object.keys(versions).filter((id) => !(id in shown));
  if (!missing.length) return;
  const address = new URL(document.body.dataset.page, location.href);
  address.searchParams.set("only", missing.slice(0, MOST_NEW_AT_ONCE).join(" "));
  for (const request of all(".request", await parse(await load(address)))) {
    inbox.querySelector(".empty")?.remove();
    inbox.append(request);
    all("[data-card]", request).forEach(arm);
  }
}

function isTypedIn(region) {
  if (region.querySelector("#refusal")) return true;
  return all("textarea, input:not([type=hidden], [form])", region).some(
    (field) => field.value !== field.defaultValue || field === document.activeElement,
  );
}

function replace(region, next) {
  const focused = region.contains(document.activeElement) && document.activeElement.outerHTML;
  const nameOf = (details) => details.id || details.firstElementChild.textContent;
  const open = new Set(all("details[open]", region).map(nameOf));
  served.set(region.id, next.outerHTML);
  for (const details of all("details", next)) details.open = open.has(nameOf(details));
  region.replaceWith(next);
  all("a, summary, button", next).find((control) => control.outerHTML === focused)?.focus({ preventScroll: true });
  all("[data-card]", next).forEach(arm);
}

// A region above a card stays too, or the card would move.
function replaceRegions(fresh) {
  const regions = all("[data-live]");
  const lastHeld = regions.findLastIndex((region) => region.querySelector("[data-card]"));
  let isBehind = false;
  regions.forEach((region, index) => {
    const next = fresh.getElementById(region.id);
    if (!next || next.outerHTML === served.get(region.id)) return;
    if (!next.dataset.follow) delete region.dataset.follow;
    if (index > lastHeld && !isTypedIn(region)) replace(region, next);
    else isBehind ||= index !== lastHeld || cardsIn(region) !== cardsIn(next);
  });
  say(isBehind ? "There is news on this page." : "");
  for (const id of partials.keys()) showPartial(id);
  follow();
}

const cardsIn = (region) => all("[data-row], .question", region).map(identity).join();

let isRefreshing = false;
let isDue = false;

async function refresh() {
  isDue = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isDue) {
    isDue = false;
    try {
      const fresh = await parse(await load(document.body.dataset.page));
      switchOffOutdated(versionsIn(fresh));
      replaceRegions(fresh);
    } catch {
      say("This page may be out of date.");
    }
    await pause(REFRESH_GAP_MS);
  }
  isRefreshing = false;
}

// The text that a model is writing. Its place is on the page only while the run is running.
function showPartial(id) {
  const place = document.getElementById(id)?.querySelector(".partial");
  if (!place) return;
  const text = partials.get(id);
  const wasAtEnd = place.getBoundingClientRect().bottom <= innerHeight && place.getBoundingClientRect().bottom > 0;
  const spelled = (hidden) => `⟨U+${hidden.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`;
  place.hidden = !text;
  place.lastElementChild.textContent = text.replace(/\p{Bidi_Control}/gu, spelled);
  if (wasAtEnd) place.scrollIntoView({ block: "nearest" });
}

// A browser has few connections to one host, so only a visible tab holds any.
function follow() {
  const wanted = new Map(document.hidden ? [] : all("[data-follow]").map((region) => [region.id, region]));
  for (const [id, stream] of streams) {
    if (wanted.has(id)) continue;
    stream.close();
    streams.delete(id);
  }
  for (const [id, region] of wanted) {
    if (streams.has(id)) continue;
    const stream = new EventSource(region.dataset.follow);
    stream.addEventListener("trace", refresh);
    stream.addEventListener("status", refresh);
    stream.addEventListener("partial", ({ data }) => {
      const { keep, text } = JSON.parse(data);
      partials.set(id, [...(partials.get(id) ?? [])].slice(0, keep).join("") + text);
      showPartial(id);
    });
    stream.addEventListener("error", () => {
      if (stream.readyState === EventSource.CLOSED) say("This page no longer updates.");
    });
    streams.set(id, stream);
  }
}

let isTakingPulse = false;
let hadHaltNews = false;

async function takePulse() {
  const badge = document.getElementById("waiting");
  if (!badge || document.hidden || isTakingPulse) return;
  isTakingPulse = true;
  try {
    const { waiting, rows, halts } = await (await load(`/approvals/pulse${query}`)).json();
    badge.hidden = !waiting;
    badge.textContent = waiting;
    if (inbox) {
      say("");
      switchOffOutdated(rows);
      await extendInbox(rows);
    }
    // The banner would move the cards, so a page that is open only offers a refresh.
    const isNews = halts !== document.getElementById("halts").dataset.tools;
    if (isNews) say(halts ? "A halt is in force." : "The halt is lifted.");
    else if (hadHaltNews) say("");
    hadHaltNews = isNews;
  } catch {
    if (inbox) say("This page may be out of date.");
  }
  isTakingPulse = false;
}

async function keepPulse() {
  await takePulse();
  setTimeout(keepPulse, inbox ? INBOX_POLL_MS : BADGE_POLL_MS);
}

// A removed row stays removed when its table is shown again, as after the edit of another row.
document.addEventListener("change", ({ target }) => {
  const card = target.closest("[data-card]");
  if (!card || target.type !== "checkbox") return;
  countTicks(card);
  sessionStorage.setItem(target.name, target.checked ? "" : "removed");
});

// The server cannot give back a form that is too large to read.
document.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  const most = Number(target.form.dataset.mostBytes);
  const bytes = [...target.files].reduce((sum, file) => sum + file.size, 0);
  target.setCustomValidity(bytes > most ? `These files are over the limit of ${most / 1e6} MB together.` : "");
  target.reportValidity();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("[data-send-on-enter]")) {
    event.target.form.requestSubmit();
  }
});

const zone = encodeURIComponent(Intl.DateTimeFormat().resolvedOptions().timeZone);
document.cookie = `blastwall_zone=${zone}; path=/; max-age=2592000; samesite=lax`;
all("[data-card]").forEach(arm);
addEventListener("pageshow", () => all("[data-card]").forEach(countTicks)); // Back may restore ticks.
if (!location.hash) document.querySelector("[data-open-here]")?.scrollIntoView();
if (document.body.dataset.page) {
  document.addEventListener("visibilitychange", () => {
    follow();
    takePulse();
  });
  follow();
  keepPulse();
}
