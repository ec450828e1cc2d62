/* Names each MCP server that cannot work in this box, with the grant that it needs. */
#pragma once

#include "agent/state.h"
#include "format/document.h"

/* `document` is one of the agent's files, as it is on the host. */
void mcp_report(const Plan *plan, json_t *document, BrokeredList secrets);
/* The same for the workspace's own files. */
void mcp_report_project(const Plan *plan, BrokeredList secrets);
