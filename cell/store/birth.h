/* cell/store/birth.h: a replica's key founds a cell only once. A replica that has left keeps
 * a good certificate, and with a new data folder it would pass for the cell and grant its locks.
 *
 * So a founder's folder that was not made together with a key notes when it was formatted, and
 * never runs with a key from before then. Both calls return NULL, or a message to free. */
#pragma once

#include <stdint.h>

char *birth_note(const char *data_folder);
/* Takes the note back, from a folder that is being discarded. */
void birth_forget(const char *data_folder);
/* Why a key that was first issued at that time must not run with this folder. */
char *birth_refusal(const char *data_folder, uint64_t issued_us);
