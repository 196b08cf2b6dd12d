// Keeps each element that has an id and `data-live` up to date, from the page's own address.
// Only what differs is touched, so focus, scrolling, open <details> and half-typed fields survive.
// Afterwards `live` is dispatched on each such element, and bubbles.
"use strict";

(() => {
  const PAUSE_MS = 2000;
  const PATIENCE_MS = 15000;
  const regions = () => [...document.querySelectorAll("[id][data-live]")];

  // A form's own `id` property is hidden by a field of that name.
  const key = (node) => node.getAttribute?.("id") ?? "";
  // A button must never turn into another one under the user's finger.
  const purpose = (node) => {
    if (node.nodeName === "FORM") return node.getAttribute("action");
    return node.nodeName === "BUTTON" ? `${node.getAttribute("formaction")} ${node.value}` : "";
  };
  const alike = (old, fresh) =>
    old.nodeName === fresh.nodeName && key(old) === key(fresh) && purpose(old) === purpose(fresh);

  function morph(old, fresh) {
    if (old.isEqualNode(fresh)) return;
    if (old.nodeType !== Node.ELEMENT_NODE) {
      old.nodeValue = fresh.nodeValue;
      return;
    }
    const theUsers = (name) => name === "style" || name === "open";
    for (const { name } of [...old.attributes]) {
      if (!theUsers(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (!theUsers(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    let next = old.firstChild;
    for (const child of [...fresh.childNodes]) {
      let match = next;
      while (match && key(child) && !alike(match, child)) match = match.nextSibling;
      if (!match || !alike(match, child)) {
        old.insertBefore(child, next);
        if (next && !key(next) && !key(child) && !next.contains(document.activeElement)) next = drop(next);
        continue;
      }
      while (next !== match) next = drop(next);
      next = match.nextSibling;
      morph(match, child);
    }
    while (next) next = drop(next);
  }

  function drop(node) {
    const following = node.nextSibling;
    node.remove();
    return following;
  }

  function show(page) {
    const focused = document.activeElement;
    const address = focused?.getAttribute("href");
    for (const region of regions()) {
      const fresh = page.getElementById(key(region));
      const selection = getSelection();
      if (!fresh || (!selection.isCollapsed && region.contains(selection.anchorNode))) continue;
      const held = region.contains(focused);
      morph(region, fresh);
      if (held && (!focused.isConnected || focused.getAttribute("href") !== address)) {
        const same = address ? `[href="${CSS.escape(address)}"]` : `[id="${CSS.escape(key(focused))}"]`;
        region.querySelector(same)?.focus({ preventScroll: true });
      }
      region.dispatchEvent(new Event("live", { bubbles: true }));
    }
  }

  async function refresh() {
    let trouble = "";
    try {
      const reply = await fetch(location.href, {
        headers: { "X-Live-Refresh": "1" },
        signal: AbortSignal.timeout(PATIENCE_MS),
      });
      if (reply.redirected) trouble = "Not updating: reload the page";
      else if (!reply.ok) trouble = `Not updating: the hub answered ${reply.status}`;
      else show(new DOMParser().parseFromString(await reply.text(), "text/html"));
    } catch {
      trouble = "Not updating: the hub does not answer";
    }
    const status = document.getElementById("live-status");
    if (status && status.textContent !== trouble) status.textContent = trouble;
  }

  async function keepLive() {
    if (!document.hidden && regions().length) await refresh();
    setTimeout(keepLive, PAUSE_MS);
  }
  setTimeout(keepLive, PAUSE_MS);

  // On the document, since a live region gains forms.
  document.addEventListener("submit", (event) => {
    const question = event.target.getAttribute("data-confirm");
    if (question && !confirm(question)) event.preventDefault();
  });

  for (const button of document.querySelectorAll("[data-back]")) {
    button.hidden = history.length < 2;
    button.addEventListener("click", () => history.back());
  }
})();
