// Keeps a page current. The server says when something changed, and the page fetches itself again.
"use strict";

const LOST_AFTER_MS = 4000;
const pause = document.getElementById("pause");
let heardAt = Date.now();
let events = null;
let isPaused = false;
let isFetching = false;

function connect() {
  events?.close();
  heardAt = Date.now();
  // A browser allows only six connections to a host, so a hidden tab gives its own up.
  events = document.hidden ? null : new EventSource("/events");
  events?.addEventListener("message", ({ data }) => {
    heardAt = Date.now();
    document.getElementById("lost").hidden = true;
    if (data !== document.body.dataset.version || document.getElementById("loading")) refresh(data);
  });
}

async function refresh(version) {
  // A selection is probably about to be copied.
  if (isPaused || isFetching || !getSelection().isCollapsed) return;
  isFetching = true;
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (document.getElementById("loading") && !fresh.getElementById("loading")) return location.reload();
    for (const region of document.querySelectorAll("[data-live]")) replace(region, fresh.getElementById(region.id));
    document.body.dataset.version = fresh.body.dataset.version ?? version;
  } catch {
    // The next beat tries again.
  } finally {
    isFetching = false;
  }
}

function replace(region, fresh) {
  if (!fresh) return;
  for (const open of region.querySelectorAll("details[open]")) {
    fresh.ownerDocument.getElementById(open.id)?.setAttribute("open", "");
  }
  if (fresh.innerHTML === region.innerHTML) return;
  const focused = region.contains(document.activeElement) && document.activeElement;
  const alike = () =>
    [...region.querySelectorAll(focused.tagName)].filter((each) => each.href === focused.href && each.tabIndex === focused.tabIndex);
  const place = focused && alike().indexOf(focused);
  region.replaceChildren(...fresh.childNodes);
  if (focused) (alike()[place] ?? alike()[0])?.focus({ preventScroll: true });
}

setInterval(() => {
  if (!events || Date.now() < heardAt + LOST_AFTER_MS) return;
  document.getElementById("lost").hidden = false;
  connect();
}, 500);

pause.hidden = false;
pause.addEventListener("click", () => {
  isPaused = !isPaused;
  pause.textContent = isPaused ? "Paused: resume updates" : "Pause updates";
  pause.classList.toggle("primary", isPaused);
});
document.addEventListener("visibilitychange", connect);
connect();
