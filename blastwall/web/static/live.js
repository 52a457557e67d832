// Live updates, and a few conveniences. Every page works without this file.
//
// The rule: a card that can be decided is never replaced, moved or removed while it is on the screen, and
// typed text is never thrown away. A card that is out of date is switched off where it stands.
"use strict";

const INBOX_POLL_MS = 3000;
const BADGE_POLL_MS = 30000;
const REFRESH_GAP_MS = 250;
const ARMING_MS = 600;

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const identity = (card) => `${card.dataset.card} ${card.dataset.version}`;
const inbox = document.getElementById("inbox");
const served = new Map(all("[data-live]").map((region) => [region.id, region.outerHTML]));
const streams = new Map();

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
  const buttons = all("button.primary", card);
  for (const button of buttons) button.disabled = true;
  for (const box of all("input[type=checkbox]", card)) if (sessionStorage.getItem(box.name)) box.checked = false;
  countTicks(card);
  setTimeout(() => {
    for (const button of buttons) button.disabled = card.classList.contains("stale");
  }, ARMING_MS);
}

function countTicks(card) {
  const boxes = all("input[type=checkbox]", card);
  const ticked = boxes.filter((box) => box.checked).length;
  for (const label of all("[data-ticked]", card)) {
    label.textContent = ticked === boxes.length ? `Approve all ${ticked}` : `Approve ${ticked} of ${boxes.length}`;
  }
}

function switchOffOutdated(fresh) {
  const current = new Map(all("[data-card]", fresh).map((card) => [card.dataset.card, identity(card)]));
  for (const card of all("[data-card]:not(.stale)")) {
    if (current.get(card.dataset.card) === identity(card)) continue;
    const note = document.createElement("p");
    note.className = "stale-note";
    note.setAttribute("role", "status");
    note.textContent = !current.has(card.dataset.card)
      ? "Decided elsewhere, or expired"
      : `This has changed. ${inbox ? "The new version is at the end" : "Refresh to see it"}`;
    card.classList.add("stale");
    card.append(note);
    for (const button of all("button", card)) button.disabled = true;
  }
}

// New cards only ever go to the end, under a copy of their run's heading.
function extendInbox(fresh) {
  const shown = new Set(all("[data-card]:not(.stale)").map(identity));
  for (const request of all(".request", fresh)) {
    for (const card of all("[data-card]", request)) if (shown.has(identity(card))) card.remove();
    if (!request.querySelector("[data-card]")) continue;
    inbox.querySelector(".empty")?.remove();
    inbox.append(request);
    all("[data-card]", request).forEach(arm);
  }
  inbox.dataset.version = fresh.getElementById("inbox").dataset.version;
}

function isTypedIn(region) {
  if (region.querySelector("#refusal")) return true;
  return all("textarea, input:not([type=hidden])", region).some(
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
  follow();
}

const cardsIn = (region) => all("[data-card], .question", region).map(identity).join();

let isRefreshing = false;
let isDue = false;

async function refresh() {
  isDue = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isDue) {
    isDue = false;
    try {
      const html = await (await load(document.body.dataset.page)).text();
      const fresh = new DOMParser().parseFromString(html, "text/html");
      switchOffOutdated(fresh);
      if (inbox) extendInbox(fresh);
      else replaceRegions(fresh);
    } catch {
      say("This page may be out of date.");
    }
    await pause(REFRESH_GAP_MS);
  }
  isRefreshing = false;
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
    stream.addEventListener("error", () => {
      if (stream.readyState === EventSource.CLOSED) say("This page no longer updates.");
    });
    streams.set(id, stream);
  }
}

async function takePulse() {
  const badge = document.getElementById("waiting");
  if (!badge || document.hidden) return;
  try {
    const { waiting, version } = await (await load("/approvals/pulse")).json();
    badge.hidden = !waiting;
    badge.textContent = waiting;
    if (inbox) say("");
    if (inbox && version !== inbox.dataset.version) await refresh();
  } catch {
    if (inbox) say("This page may be out of date.");
  }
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
if (document.body.dataset.page) {
  document.addEventListener("visibilitychange", () => {
    follow();
    takePulse();
  });
  follow();
  keepPulse();
}
