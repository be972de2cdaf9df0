/* runmodel runs PyTorch models from the command line. This file picks the command. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/commands/help.h"
#include "tools/runmodel/text.h"

enum { EXIT_USAGE = 2 };

typedef struct {
    const char *name, *operands;
    size_t least, most; /* operands */
    unsigned bit;
    tsvm_status *(*run)(const request *asked);
    const char *load_option;
} command;

static const command commands[] = {
#define COMMAND(name, bit, operands, least, most, option, ...)                                     \
    {#name, operands, least, most, bit, command_##name, option},
#include "tools/runmodel/commands/commands.def"
#undef COMMAND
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

static tsvm_status *dispatch(request asked) {
    const command *chosen = take_command(&asked);
    if (asked.flags[FLAG_HELP]) {
        print_help(chosen ? chosen->bit : LOADING);
        return NULL;
    }
    if (asked.flags[FLAG_MAN]) {
        print_man_page();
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
                       asked.operand_count, plural(asked.operand_count));
    asked.load_option = chosen->load_option;
    return chosen->run(&asked);
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); /* a write past the limit on file size then fails like any other */
    use_utf8();
    request asked;
    tsvm_status *status = request_parse(argv + 1, argc > 1 ? (size_t)argc - 1 : 0, &asked);
    if (!status)
        status = dispatch(asked);
    request_free(&asked);
    if (!status && (fflush(stdout) != 0 || ferror(stdout)))
        status = failure(TSVM_ERR_IO, "cannot write to standard output");
    if (!status)
        return EXIT_SUCCESS;
    fflush(stdout); /* what led to the failure comes first, where the two streams are one */
    bool usage = tsvm_status_code(status) == ERR_USAGE;
    fprintf(stderr, "runmodel: %s\n%s", tsvm_status_message(status),
            usage ? "Try `runmodel --help`.\n" : "");
    tsvm_status_free(status);
    return usage ? EXIT_USAGE : EXIT_FAILURE;
}
