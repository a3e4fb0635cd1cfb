// Write Sandgate plugins in C. A plugin defines what one of the three sections below declares.
//
// Each call has a fresh instance, so nothing that the SDK or the host allocates needs freeing.

#ifndef SANDGATE_H
#define SANDGATE_H

#include "sandgate/host.h"
#include "sandgate/json.h"
#include "sandgate/values.h"

// A skill defines this table, and ends it with `{0}`.

typedef struct {
    const char *name;
    const char *description;
    // JSON Schema, such as `SG_JSON({"type": "object"})`. The host checks each call against it.
    const char *input_schema;
    bool read_only;
    bool idempotent;
    sg_result (*run)(sg_json arguments);
} sg_skill_tool;

extern const sg_skill_tool sg_skill[];

// A policy defines any of these three functions.

// A tool as it is shown, and its id, `source__tool`, which never changes.
typedef struct { sg_str id; sg_tool tool; } sg_entry;
typedef SG_LIST(sg_entry) sg_entries;

// `{0}` lets the call go on as it is.
typedef struct {
    enum SG_BYTE { SG_PROCEED, SG_ANSWER, SG_DENY } action;
    union {
        // `confirm` holds the call until an approver agrees to that summary.
        struct { sg_option arguments, protocol, confirm, extra; } changes;
        sg_content answer;
        sg_str reason;
    };
} sg_verdict;

// The `changes.extra` that puts this text into the call's audit line.
sg_option sg_note(const char *text);

// Edits the list in place. A tool left out can be neither seen nor called.
sg_status sg_map_tools(sg_entries *entries);
sg_verdict sg_before_call(const sg_entry *entry, const sg_call *call);
// Returns whether it changed `*outcome`.
bool sg_after_call(const sg_entry *entry, const sg_call *call, sg_result *outcome);

// A translator defines the first two of these functions. Without the third, the result is the reply's content.

// An upstream's name, and its card in the A2A 1.0 form.
typedef struct { sg_str name, card; } sg_agent;

sg_tools_result sg_tools_for(const sg_agent *agent);
sg_result sg_message_for(const sg_agent *agent, const sg_tool *tool, const sg_call *call);
sg_result sg_result_for(const sg_call *call, const sg_reply *reply);

#endif
