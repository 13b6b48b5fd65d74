// Plotly's sliders and their Play buttons answer only to a pointer. This makes each such plot a slider for the keyboard.
{
  const STEPS = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity };

  const describe = (plot) => {
    const { steps, active, currentvalue } = plot.layout.sliders[0];
    Object.assign(plot, { tabIndex: 0, role: "slider", ariaLabel: "Frame of the picture. Enter plays them all." });
    Object.assign(plot, { ariaValueMin: 0, ariaValueMax: steps.length - 1, ariaValueNow: active });
    plot.ariaValueText = currentvalue.prefix + steps[active].label;
  };

  addEventListener("keydown", async (event) => {
    const plot = event.target;
    if (event.key === "Tab") {
      for (const each of document.querySelectorAll(".js-plotly-plot:has(.slider-container)")) describe(each);
    }
    if (!plot.matches(".js-plotly-plot[role=slider]") || event.altKey) return;
    const { steps, active } = plot.layout.sliders[0];
    let animation;
    if (event.key in STEPS) {
      animation = steps[Math.max(0, Math.min(steps.length - 1, active + STEPS[event.key]))].args;
    } else if (event.key === "Enter" || event.key === " ") {
      animation = plot.layout.updatemenus[0].buttons[0].args;
    } else {
      return;
    }
    event.preventDefault();
    await Plotly.animate(plot, ...animation).catch(() => {}); // It is rejected when the next key interrupts it.
    describe(plot);
  });
}
