/* tools/pawl/frame/complete_path.h: completes a path in the cell, for a shell. */
#pragma once

/* A cell that cannot be reached offers nothing, and says nothing in the middle of a prompt. */
void complete_path(const char *config, const char *typed);
