/* cell/daemon/extract.h: pawld --extract, which prints one subtree of a backup as an export. */
#pragma once

/* Checks the whole backup before it prints anything, and prints its own messages. Returns 0; 1 if
 * the backup is damaged or lacks `root`, or the output fails; or 2 if the file cannot be read. */
int extract_print(const char *root, const char *file);
