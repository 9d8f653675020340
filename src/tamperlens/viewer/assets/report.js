// The script of a saved report.

import { listenForSwipes } from "tamperlens/pairs";
import { activate, listenForShortcuts } from "tamperlens/view";

activate(document.querySelector(".view"));
listenForShortcuts();
listenForSwipes();
document.querySelector("#print").addEventListener("click", () => print());
