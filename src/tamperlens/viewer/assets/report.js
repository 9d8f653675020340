// The script of a saved report, on one photo or on a case.

import { find } from "tamperlens/dom";
import { listenForPairs } from "tamperlens/pairs";
import { activate, listenForShortcuts } from "tamperlens/view";

document.querySelectorAll(".view").forEach(activate);
listenForShortcuts();
listenForPairs();
find("#print").addEventListener("click", () => print());
