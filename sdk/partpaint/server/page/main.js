// Connects the buttons, the keys, dropping and pasting to the editor.

import { $, Editor } from "./editor.js";
import { Service } from "./service.js";

const ZOOM_STEP = Math.SQRT2;

function askToken(wasWrong) {
  const dialog = $("token-dialog");
  $("token-note").textContent = wasWrong ? "That token is wrong." : "Whoever started the server has it.";
  $("token").value = dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue && $("token").value.trim())));
}

const editor = new Editor(new Service(askToken));
const chooseFile = () => $("file").click();
const showHelp = () => $("help-dialog").showModal();
const zoomIn = () => editor.view.zoomBy(ZOOM_STEP);
const zoomOut = () => editor.view.zoomBy(1 / ZOOM_STEP);
const resizeBrush = (steps) => ($("brush").stepUp(steps), editor.refresh());
const grab = (held) => ((editor.brush.grabbing = held), editor.refresh());

const BUTTONS = {
  choose: chooseFile,
  open: chooseFile,
  help: showHelp,
  download: () => editor.download(),
  undo: () => editor.undo(),
  redo: () => editor.redo(),
  vary: () => editor.vary(),
  fit: () => (editor.view.fitted ? editor.showActualSize() : editor.fit()),
  "zoom-in": zoomIn,
  "zoom-out": zoomOut,
  error: () => editor.cancel(),
};
const KEYS_ALWAYS = { "ctrl+o": chooseFile, "?": showHelp, escape: () => editor.cancel() };
const KEYS = {
  ...KEYS_ALWAYS,
  "ctrl+s": BUTTONS.download,
  "ctrl+z": BUTTONS.undo,
  "ctrl+shift+z": BUTTONS.redo,
  "ctrl+y": BUTTONS.redo,
  v: BUTTONS.vary,
  c: () => editor.compare(true),
  0: () => editor.fit(),
  1: () => editor.showActualSize(),
  "+": zoomIn,
  "=": zoomIn,
  "-": zoomOut,
  "[": () => resizeBrush(-3),
  "]": () => resizeBrush(3),
};
const ONCE_A_PRESS = ["v", "ctrl+s", "ctrl+o"];

for (const [id, action] of Object.entries(BUTTONS)) $(id).addEventListener("click", action);

addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open], :popover-open")) return;
  const ctrl = (event.ctrlKey && !event.altKey) || event.metaKey; // with Alt it is AltGr, which types [ and ]
  const key = (ctrl ? (event.shiftKey ? "ctrl+shift+" : "ctrl+") : "") + event.key.toLowerCase();
  let action = (editor.photo ? KEYS : KEYS_ALWAYS)[key];
  if (event.target === $("compare") && [" ", "enter"].includes(key)) action = KEYS.c;
  else if (key === " " && editor.photo && (editor.brush.cursor || event.target === document.body))
    action = () => grab(true);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || !ONCE_A_PRESS.includes(key)) action();
});
addEventListener("keyup", (event) => {
  if (event.key === " ") grab(false);
  if (["c", " ", "enter"].includes(event.key.toLowerCase())) editor.compare(false);
});
addEventListener("blur", () => (grab(false), editor.compare(false)));

$("compare").addEventListener("pointerdown", (event) => {
  $("compare").setPointerCapture(event.pointerId);
  editor.compare(true);
});
$("compare").addEventListener("lostpointercapture", () => editor.compare(false));
$("compare").addEventListener("contextmenu", (event) => event.preventDefault()); // a long touch would open it

for (const button of $("aspects").children) {
  button.addEventListener("click", () => {
    const [across, down] = button.textContent.split(":");
    $("aspects").hidePopover();
    editor.extendTo(across / down);
  });
}

$("file").addEventListener("change", ({ target }) => {
  if (target.files[0]) editor.open(target.files[0]);
  target.value = "";
});
addEventListener("paste", ({ clipboardData: { files } }) => files[0] && editor.open(files[0]));
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  if (event.dataTransfer.files[0]) editor.open(event.dataTransfer.files[0]);
});
addEventListener("beforeunload", (event) => editor.photo && !editor.photo.isSaved && event.preventDefault());
