// Reads, clicks and types in a macOS app for macos.py. It is run by `osascript -l JavaScript`, with a JSON
// request as its argument. Elements are reached by index from a process id, because a reference that System
// Events returns goes by name, and could lead to another copy of the same app.
const CONTROL_ROLES = /Button|Field|TextArea|CheckBox|ComboBox|MenuItem|MenuBarItem|Link|Slider/;

function run(argv) {
  let answer;
  try {
    answer = serve(JSON.parse(argv[0]));
  } catch (error) {
    const refused = [-1719, -1743, -25211, 1002].includes(error.errorNumber);
    const advice = " Allow the terminal under Privacy & Security, in Accessibility and in Automation.";
    answer = { error: error.message + (refused ? advice : "") };
  }
  return "otto-answer " + JSON.stringify(answer);
}

function serve(request) {
  const events = Application("System Events");
  const apps = request.pids
    .map((pid) => events.processes.whose({ unixId: pid }))
    .filter((found) => found.length > 0)
    .map((found) => found[0])
    .filter((app) => app.windows.length > 0);
  const found = [];
  if (request.do !== "keys") {
    for (const app of apps) {
      for (let i = 0, count = app.windows.length; i < count; i++) walk(app.windows[i], app, found, request.most);
    }
  }
  if (request.do === "read") return { controls: found.map((each) => each.control) };
  if (request.do === "click") {
    const { x, y } = request;
    const under = found.filter(({ control: { box } }) => box[0] <= x && x < box[2] && box[1] <= y && y < box[3]);
    // Windows are listed from front to back, so any window after the first is covered at this point.
    const behind = under.findIndex((each, i) => i > 0 && each.control.role === "Window");
    const front = behind < 0 ? under : under.slice(0, behind);
    const hit = front.filter((each) => each.control.acts).pop() || front.pop();
    if (!hit) throw new Error("Nothing of this app is there.");
    hit.app.frontmost = true;
    if (/Field|TextArea|ComboBox/.test(hit.control.role)) hit.element.focused = true;
    else events.click(hit.element);
    return {};
  }
  const app = apps.find((each) => each.frontmost()) || apps[0];
  if (!app) throw new Error("The app has no window.");
  app.frontmost = true;
  delay(0.2);
  if (!app.frontmost()) throw new Error("The app is not in front, and keys would go to another.");
  if ("code" in request) events.keyCode(request.code, { using: request.held });
  else events.keystroke(request.text, { using: request.held });
  return {};
}

// Adds an element, and all the elements under it, to `found`.
function walk(element, app, found, maxControls) {
  if (found.length >= maxControls) return;
  const role = element.role().replace(/^AX/, "");
  const read = (name) => {
    try {
      return element[name]();
    } catch (error) {
      return null;
    }
  };
  const text = (value) => (["string", "number"].includes(typeof value) ? String(value).slice(0, 500) : "");
  const [x, y] = read("position") || [0, 0];
  const [width, height] = read("size") || [0, 0];
  const acts = CONTROL_ROLES.test(role);
  const control = {
    role,
    name: text(read("name")) || text(read("title")) || (acts ? text(read("description")) : ""),
    value: read("subrole") === "AXSecureTextField" ? "" : text(read("value")),
    box: [x, y, x + width, y + height].map(Math.round),
    acts,
  };
  found.push({ element, app, control });
  for (let i = 0, count = element.uiElements.length; i < count; i++) walk(element.uiElements[i], app, found, maxControls);
}
