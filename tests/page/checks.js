// Appended to a graph page by page_test.py. It uses the page as a person does: through its elements.

const failures = [];
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const panelText = () => one("#panel").innerText;

function check(holds, what) {
  if (!holds) failures.push(`not so: ${what}`);
}

function report(checks) {
  try {
    checks();
  } catch (error) {
    failures.push(error.stack);
  }
  const verdict = Object.assign(document.createElement("pre"), {id: "failures", textContent: JSON.stringify(failures)});
  document.body.replaceChildren(verdict);
}

function searchFor(text) {
  one("#search").value = text;
  one("#search").dispatchEvent(new Event("input"));
}

function pressEnter() {
  one("#search").dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
}

function isInView(element) {
  const [inner, outer] = [element, one("#canvas")].map((each) => each.getBoundingClientRect());
  return inner.top >= outer.top && inner.bottom <= outer.bottom && inner.left >= outer.left && inner.right <= outer.right;
}

function boxesOverlap() {
  const places = all(".box > rect:first-child").map((rect) => rect.getBoundingClientRect());
  return places.some((a, index) => places.slice(0, index).some(
      (b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom));
}

function checkLarge(markup) {
  check(all(".box").length === 2006, "every layer, input and output has a box");
  check(!boxesOverlap(), "no two boxes overlap");
  check(one("#drawing").getBoundingClientRect().width < 1500, "a shared mask keeps the graph narrow");
  check(panelText().includes(markup) && all("img").length === 0, "a name with markup stays text");

  searchFor("COS399");
  check(all(".box.found").length === 1 && !isInView(one(".box.found")), "a search finds one layer, far down");
  pressEnter();
  check(isInView(one(".box.selected")) && panelText().includes("x399"), "Enter shows that layer and its input");

  const width = () => one(".box.selected").getBoundingClientRect().width;
  const before = width();
  one("#zoom-in").click();
  check(width() > 1.3 * before && isInView(one(".box.selected")), "zooming in keeps the centre");
  one("#zoom-fit").click();
  check(one("#drawing").getBoundingClientRect().height <= one("#canvas").clientHeight + 1, "Fit shows the whole");

  searchFor("atan");
  pressEnter();
  check(all(".box").length === 3 && panelText().includes("branch"), "a search leads into a nested graph");
  searchFor("unsupported");
  pressEnter();
  check(one(".box.selected").matches(".unsupported") && /cannot run/i.test(panelText()), "what cannot run says so");
}

function checkDigits() {
  check(all("rect.time").length >= 4 && /slowest/i.test(panelText()), "the profile's times are shown");
  searchFor("normal1");
  one(".box.found").dispatchEvent(new MouseEvent("click"));
  check(/dense1\s+normal1\s+hidden1/.test(panelText()), "a layer lists what it fused");
  check(/float32[^]*cpu[^]* ms, /.test(panelText()), "a layer has its precision, backend and time");
  one("circle.declined").parentNode.dispatchEvent(new MouseEvent("click"));
  check(/declined\s+epilogues: a residual is added first/i.test(panelText()), "a declined fusion gives its reason");
}
