// The script of a saved report.

import { activate, listenForShortcuts } from "tamperlens/view";

activate(document.querySelector(".view"));
listenForShortcuts();
document.querySelector("#print").addEventListener("click", () => print());
