// Shiny's own sliders wait 250 ms. These send at once, but never while a frame is being drawn.
let drawing = false;
let waiting = null;

function send(form) {
  waiting = drawing ? form : null;
  const values = [...form.querySelectorAll("input")].map((slider) => {
    const value = JSON.parse(slider.dataset.steps)[slider.value];
    slider.previousElementSibling.textContent = Number(value.toPrecision(3));
    return value;
  });
  if (drawing) return;
  drawing = true;
  Shiny.setInputValue("moved", { shown: form.dataset.shown, values }, { priority: "event" });
}

$(document).on("input", "#sliders form", (event) => send(event.currentTarget));
$(document).on("reset", "#sliders form", (event) => setTimeout(send, 0, event.currentTarget));
$(document).on("shiny:inputchanged", "select", () => {
  waiting = null;
  Shiny.setInputValue("moved", {});
});
$(document).on("shiny:idle", () => {
  drawing = false;
  if (waiting) send(waiting);
});
