/* The subcommands of `shoal`. Each gets the command line from its own name on, and returns the exit status. */
#pragma once

int cert_main(int argc, char **argv);
int secrets_main(int argc, char **argv);
int dev_main(int argc, char **argv);
int demo_main(int argc, char **argv);
int ctl_main(int argc, char **argv);
