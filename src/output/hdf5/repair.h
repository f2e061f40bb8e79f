/* Makes a recording that was never closed open in any program. Such a file is still marked as being
 * written, states too small a size, and may have rows that did not reach /seq. A file that a daemon
 * is writing is left alone. Calls block, and log what they do. */
#pragma once

void hdf5_repair_file(const char *path);

/* All the files that this output has named. */
void hdf5_repair_folder(const char *folder, const char *output_name);
