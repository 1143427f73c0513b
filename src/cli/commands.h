// The subcommands. Each takes its own name as argv[0], answers --help, and returns the exit status.
#pragma once

int record_main(int argc, char **argv);
int report_main(int argc, char **argv);
int view_main(int argc, char **argv);
int export_main(int argc, char **argv);
int dump_main(int argc, char **argv);
int import_main(int argc, char **argv);
int diff_main(int argc, char **argv);
int backtrace_main(int argc, char **argv);
int agent_main(int argc, char **argv);
int top_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
