// XState's counterpart of worker.py.
const { assign, createActor, createMachine } = require("xstate");

const count = assign({ count: ({ context }) => context.count + 1 });
const allowed = ({ context }) => context.count >= 0;

function describe(state) {
  const moves = state.on.map(([event, target, guarded]) => [event, { target, guard: guarded ? allowed : undefined }]);
  return {
    entry: state.counts ? [count] : [],
    on: Object.fromEntries(moves),
    states: Object.fromEntries(state.children.map((child) => [child.name, describe(child)])),
    ...(state.parallel ? { type: "parallel" } : { initial: state.children[0]?.name }),
  };
}

const leaves = (value) => (typeof value === "string" ? [value] : Object.values(value).flatMap(leaves));
let actor, cycle;

function send(event) {
  actor.send(event);
  return actor.getSnapshot().value;
}

require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  if (!actor) {
    actor = createActor(createMachine({ ...describe(request.chart), context: { count: 0 } })).start();
    cycle = request.cycle.map((type) => ({ type }));
    const trace = cycle.map((event) => leaves(send(event)).sort());
    return console.log(JSON.stringify({ leaves: trace, count: actor.getSnapshot().context.count }));
  }
  const started = process.cpuUsage();
  for (let round = 0; round < request; round++) for (const event of cycle) send(event);
  const { user, system } = process.cpuUsage(started);
  console.log((user + system) / 1e6);
});
