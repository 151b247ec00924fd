for (const section of document.querySelectorAll("section")) {
  const [tokens, cells, panels] = ["button", ".cell", ".panel"].map(name => [...section.querySelectorAll(name)]);
  let pinned = false, shown = 0;

  function show(t, pin) {
    [shown, pinned] = [t, pin];
    tokens.forEach((token, i) => {
      token.classList.toggle("shown", i === t);
      token.classList.toggle("pinned", i === t && pin);
      token.setAttribute("aria-pressed", i === t && pin);
      token.tabIndex = i === t ? 0 : -1;  // one stop for Tab in each sentence
      panels[i].hidden = i !== t;
    });
    const weights = tokens[t].dataset.attention.split(" ");
    cells.forEach((cell, i) => cell.style.setProperty("--weight", weights[i]));
    if (pin) tokens[t].focus({preventScroll: true});  // the page must not move under the pointer
  }

  tokens.forEach((token, t) => {
    token.onclick = () => show(t, !(pinned && shown === t));
    token.onkeyup = event => event.key === "Tab" && show(t, true);
    // A finger that scrolls, or a page that moves under a resting mouse, points at nothing.
    token.onpointermove = event => {
      if (!pinned && event.pointerType === "mouse" && (event.movementX || event.movementY)) show(t, false);
    };
  });
  section.onkeydown = event => {
    const next = {ArrowLeft: shown - 1, ArrowRight: shown + 1, Home: 0, End: tokens.length - 1}[event.key];
    if (next === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (tokens[next]) show(next, true);
    tokens[shown].scrollIntoView({block: "nearest"});
  };
  // On the document, as the focus may have left this sentence.
  document.addEventListener("keydown", event => event.key === "Escape" && show(shown, false));
  show(0, false);
}
