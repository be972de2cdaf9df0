/* --help and the man page, from the tables of commands and flags. */
#pragma once

/* `commands` has a bit for each one to describe. */
void print_help(unsigned commands);
/* In roff. */
void print_man_page(void);
