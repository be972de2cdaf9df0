/* Streams a language model's text, given the tokens of a prompt on standard input:
 *
 *     echo 97 32 | generate models/reciter.pt 100
 *
 * The model keeps its key-value cache and its position as state. It takes only the new tokens, as
 * int64[1, N], and gives the next one. Its extra file "vocabulary" has a line for each token, with
 * that token's bytes in hexadecimal, or with nothing where the token ends the text. docs/recipes.md
 * exports such a model. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <tsvm.h>

enum { LONGEST_PROMPT = 8192 };

static void fail(const char *message) {
    fprintf(stderr, "generate: %s\n", message);
    exit(1);
}

static void check(tsvm_status *status) {
    if (status)
        fail(tsvm_status_message(status));
}

static tsvm_value *read_prompt(void) {
    static int64_t tokens[LONGEST_PROMPT];
    int64_t count = 0;
    for (char word[24], *end; scanf("%23s", word) == 1; count++) {
        if (count == LONGEST_PROMPT)
            fail("the prompt is too long");
        tokens[count] = strtoll(word, &end, 10);
        if (*end)
            fail("expected the numbers of tokens on standard input");
    }
    if (count == 0)
        fail("the prompt is empty");
    tsvm_value *prompt;
    check(tsvm_value_new_tensor(TSVM_INT64, (int64_t[]){1, count}, 2, tokens, &prompt));
    return prompt;
}

/* Gives false for a token that ends the text. */
static bool print_token(const char *vocabulary, int64_t token) {
    const char *line = vocabulary;
    for (; token > 0 && strchr(line, '\n'); token--)
        line = strchr(line, '\n') + 1;
    size_t length = token == 0 ? strcspn(line, "\n") : 0;
    for (size_t i = 0; i + 1 < length; i += 2) {
        int byte = (int)strtol((char[]){line[i], line[i + 1], 0}, NULL, 16);
        /* A model must not steer the terminal. */
        putchar(byte < ' ' && byte != '\n' && byte != '\t' ? '?' : byte);
    }
    fflush(stdout);
    return length > 0;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    long most = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (most < 1)
        fail("usage: generate MODEL MOST_TOKENS [threads=N] <PROMPT");
    tsvm_module *module;
    const tsvm_method *forward;
    tsvm_context *context;
    tsvm_instance *conversation;
    const char *vocabulary;
    size_t size;
    check(tsvm_module_open(argv[1], NULL, &module));
    check(tsvm_module_method(module, NULL, &forward));
    check(tsvm_module_extra_file(module, "vocabulary", &vocabulary, &size));
    check(tsvm_context_new(module, (const char *const *)argv + 3, &context));
    check(tsvm_instance_new(module, &conversation));

    tsvm_value *input = read_prompt(), *output;
    double start = 0;
    long made = 0;
    for (bool goes_on = true; goes_on && made < most; made++, input = output) {
        int64_t token;
        check(tsvm_call(context, conversation, forward, &input, 1, &output));
        check(tsvm_value_read(output, TSVM_INT64, &token, 1));
        tsvm_value_free(input);
        goes_on = print_token(vocabulary, token);
        if (made == 0)
            start = now();
    }
    double seconds = now() - start;
    puts("");
    if (made > 1)
        fprintf(stderr, "%.1f tokens a second after the first\n", (double)(made - 1) / seconds);

    tsvm_value_free(input);
    tsvm_instance_free(conversation);
    tsvm_context_free(context);
    tsvm_module_free(module);
    return 0;
}
