// Prints the help of a command, fitted to the terminal.
#pragma once

/** To standard output. Returns the exit status. */
int help_print(const char *help);
