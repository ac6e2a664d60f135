"use strict";

// The pages work without this. It adds copying, and shortcuts for the keyboard.

function enableCopying(button) {
  const source = button.previousElementSibling;
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
    } catch {
      // Over plain HTTP there is no clipboard API.
      getSelection().selectAllChildren(source);
      document.execCommand("copy");
    }
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

// Scrolls a box, but not the page, so that its selected item is in the middle.
function revealSelected(box) {
  const item = box.querySelector("[aria-current]")?.getBoundingClientRect();
  if (!item) return;
  const frame = box.getBoundingClientRect();
  box.scrollTop += item.top + item.height / 2 - (frame.top + frame.height / 2);
  if (item.right > frame.right) box.scrollLeft += item.left + item.width / 2 - (frame.left + frame.width / 2);
}

const longestTabbedList = 6;

// Makes a long list one stop for the Tab key. The arrow keys, Home and End move within it.
function makeOneStop(list) {
  // What lies inside a closed block cannot take the focus.
  const items = [...list.querySelectorAll("a[href], summary")].filter(
    (item) => !(item.matches("summary") ? item.parentElement.parentElement : item).closest("details"),
  );
  if (items.length <= longestTabbedList) return;

  let stop = items.find((item) => item.hasAttribute("aria-current")) ?? items[0];
  for (const item of items) item.tabIndex = item === stop ? 0 : -1;

  list.addEventListener("focusin", ({ target }) => {
    if (!items.includes(target)) return;
    stop.tabIndex = -1;
    stop.removeAttribute("aria-describedby");
    stop = target;
    stop.tabIndex = 0;
    stop.setAttribute("aria-describedby", "keys");
  });
  list.addEventListener("keydown", (event) => {
    const at = items.indexOf(event.target);
    const moves = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Home: 0, End: items.length - 1 };
    const next = items[moves[event.key]];
    if (at < 0 || !next || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    next.focus();
  });
}

// Keeps the reader's installer from one page to the next.
function rememberInstaller(radio) {
  radio.checked ||= radio.value === sessionStorage.getItem("installer");
  radio.addEventListener("change", () => sessionStorage.setItem("installer", radio.value));
}

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input[type=search], select")) {
    event.preventDefault();
    document.querySelector("input[type=search]").focus();
  }
});

document.querySelectorAll("[data-copies]").forEach(enableCopying);
document.querySelectorAll("[data-scrolls]").forEach(revealSelected);
document.querySelectorAll("[data-one-stop]").forEach(makeOneStop);
for (const table of document.querySelectorAll(".prose table")) {
  // A keyboard can scroll only what has the focus.
  if (table.scrollWidth > table.clientWidth) table.tabIndex = 0;
}
// This is last, since a browser that keeps no data refuses it.
document.querySelectorAll("[name=installer]").forEach(rememberInstaller);
