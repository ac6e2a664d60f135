"use strict";

for (const button of document.querySelectorAll("[data-copies]")) {
  const source = document.getElementById(button.dataset.copies);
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

const graph = document.getElementById("graph");
const shown = graph?.querySelector("[aria-current]");
if (shown) graph.scrollTop = shown.offsetTop - graph.clientHeight / 2;

addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target.tagName !== "INPUT") {
    event.preventDefault();
    document.querySelector("input[type=search]").focus();
  }
});
