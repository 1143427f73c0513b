// Gets our code off the other threads, before a filter makes even returning from a signal fatal.
#pragma once

/** Call once the process is abandoned. Afterwards no thread is in our handler, or ever will be. */
void retreat_from_other_threads(void);
