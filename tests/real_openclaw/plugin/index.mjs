// An OpenClaw plugin that asks a person before any file is read.
export default {
  id: "ask-first",
  register(api) {
    api.on("before_tool_call", (event) => {
      if (event.toolName === "read") {
        return { requireApproval: { title: "Read a file", description: "May it read the notes?" } };
      }
    });
  },
};
