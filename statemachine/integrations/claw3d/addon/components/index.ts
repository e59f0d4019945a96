// All that Claw3D's own files use.

export { glowOf } from "./paint";
export { Badge, Counts, Dot, HoverCard, Missing, Overflow } from "./panels";
export { DeskLights, Overhead, restyle } from "./scene";
export { appearanceOf, paceOf, staysPut, useAppearance, useTrueStatus } from "./store";
