/* runmodel runs TorchScript models from the command line. This file picks the command. */
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/commands.h"

enum { EXIT_USAGE = 2 };

typedef struct {
    const char *name, *operands;
    size_t least, most; /* operands */
    unsigned bit;
    tsvm_status *(*run)(const request *asked);
    const char *help;
    const char *load_option;
} command;

/* The first needs no name. */
static const command commands[] = {
    {"run", "MODEL [INPUT...]", 1, SIZE_MAX, RUN, command_run,
     "Call the model. An input is a .npy or .pt file, or a literal such as 3 or [1.5,2]."},
    {"replay", "MODEL CALLS.pt -o RESULTS.pt", 2, 2, REPLAY, command_replay,
     "Make recorded calls in order, on one instance."},
    {"bench", "MODEL [INPUT...]", 1, SIZE_MAX, BENCH, command_bench,
     "Repeat one call, and report its latency."},
    {"profile", "MODEL [INPUT...]", 1, SIZE_MAX, PROFILE, command_profile,
     "Repeat one call, and report its time by operator and by source line."},
    {"info", "MODEL", 1, 1, INFO, command_info,
     "Show the methods, the module tree, the dtypes, the state and the extra files.",
     "optimise=false"},
    {"check", "MODEL", 1, 1, CHECK, command_check,
     "List missing operators, device copies, and whatever is in training mode."},
    {"dis", "MODEL", 1, 1, DIS, command_dis, "Show the bytecode beside its source lines."},
    {"convert", "MODEL.pt MODEL.tsvm", 2, 2, CONVERT, command_convert,
     "Write the model in tsvm's own format, which opens sooner.", "optimise=false"},
};

/* Takes the command's name off the operands. NULL where none is named. */
static const command *take_command(request *asked) {
    for (size_t i = 0; asked->operand_count > 0 && i < COUNT_OF(commands); i++) {
        if (strcmp(asked->operands[0], commands[i].name) == 0) {
            asked->operands++;
            asked->operand_count--;
            return &commands[i];
        }
    }
    return NULL;
}

/* Of one command, or of all for NULL. */
static void print_help(const command *only) {
    unsigned shown = 0;
    puts("Usage:");
    for (const command *each = commands; each < commands + COUNT_OF(commands); each++) {
        if (only && only != each)
            continue;
        shown |= each->bit;
        printf("  runmodel %s %s\n      %s\n", each == commands ? "[run]" : each->name,
               each->operands, each->help);
    }
    puts("\nFlags:");
    print_flags(stdout, shown);
    puts("\nThe exit status is 0 on success, 1 on failure, and 2 for wrong usage.");
}

static tsvm_status *dispatch(request asked) {
    const command *chosen = take_command(&asked);
    if (asked.flags[FLAG_HELP]) {
        print_help(chosen);
        return NULL;
    }
    if (asked.flags[FLAG_VERSION]) {
        printf("runmodel %s\n", tsvm_version());
        return NULL;
    }
    if (!chosen)
        chosen = &commands[0];
    TRY(request_check_flags(&asked, chosen->bit, chosen->name));
    if (asked.operand_count < chosen->least || asked.operand_count > chosen->most)
        return failure(ERR_USAGE, "expected %s, but got %zu operand%s", chosen->operands,
                       asked.operand_count, asked.operand_count == 1 ? "" : "s");
    if (chosen->load_option)
        request_prepend_option(&asked, chosen->load_option);
    return chosen->run(&asked);
}

int main(int argc, char **argv) {
    request asked;
    tsvm_status *status = request_parse(argv + 1, argc > 1 ? (size_t)argc - 1 : 0, &asked);
    if (!status)
        status = dispatch(asked);
    request_free(&asked);
    if (!status && (fflush(stdout) != 0 || ferror(stdout)))
        status = failure(TSVM_ERR_IO, "cannot write to standard output");
    if (!status)
        return EXIT_SUCCESS;
    bool usage = tsvm_status_code(status) == ERR_USAGE;
    fprintf(stderr, "runmodel: %s\n%s", tsvm_status_message(status),
            usage ? "Try `runmodel --help`.\n" : "");
    tsvm_status_free(status);
    return usage ? EXIT_USAGE : EXIT_FAILURE;
}
