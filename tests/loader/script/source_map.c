/* Errors name the author's own line, from either form of debug record, and survive a damaged one.
 */
#include "serialize/bytes.h"
#include "tests/support/script.h"

#define PRINTED_HEAD "class M(Module):\n  def forward(self) -> int:\n    x = 1\n    return "
#define PRINTED_CALL "torch.floordiv(x, 0)\n"

static const char *const authors_lines[] = {"def forward(self):\n", "    x = 1\n",
                                            "    return x // 0\n"};
enum { FIRST_LINE = 40, START_OF_X = 23, START_OF_DIVISION = 40 };

static void add_opcodes(tsvm_text *pickle, const char *opcodes) {
    tsvm_text_printf(pickle, "%s", opcodes);
}

static void add_int(tsvm_text *pickle, size_t number) {
    add_opcodes(pickle, "J");
    tsvm_text_add_little(pickle, number, 4);
}

static void add_string(tsvm_text *pickle, const char *string) {
    add_opcodes(pickle, "X");
    tsvm_text_add_little(pickle, strlen(string), 4);
    add_opcodes(pickle, string);
}

/* With NULL `text`, the source refers to the table of strings. */
static void add_entry(tsvm_text *pickle, size_t offset, const char *text, size_t start) {
    add_opcodes(pickle, "(");
    add_int(pickle, offset);
    add_opcodes(pickle, "((");
    if (text) {
        add_string(pickle, text);
        add_string(pickle, "model.py");
    } else {
        add_opcodes(pickle, "](K\x01K\x02K\x03\x65K\x04");
    }
    add_int(pickle, FIRST_LINE);
    add_opcodes(pickle, "t");
    add_int(pickle, start);
    add_int(pickle, start + 1);
    add_opcodes(pickle, "tt");
}

static tsvm_text old_record(const char *text, size_t start) {
    tsvm_text pickle = {0};
    add_opcodes(&pickle, "\x80\x02(");
    add_entry(&pickle, 0, text, 0);
    add_entry(&pickle, strlen(PRINTED_HEAD), text, start);
    add_opcodes(&pickle, "t.");
    return pickle;
}

static tsvm_text new_record(void) {
    tsvm_text pickle = {0};
    add_opcodes(&pickle, "\x80\x02(");
    add_string(&pickle, "FORMAT_WITH_STRING_TABLE");
    add_opcodes(&pickle, "(");
    add_string(&pickle, "");
    for (size_t at = 0; at < TSVM_COUNT_OF(authors_lines); at++)
        add_string(&pickle, authors_lines[at]);
    add_string(&pickle, "model.py");
    add_opcodes(&pickle, "t(");
    add_entry(&pickle, 0, NULL, START_OF_X);
    add_entry(&pickle, strlen(PRINTED_HEAD), NULL, START_OF_DIVISION);
    add_entry(&pickle, strlen(PRINTED_HEAD) + 1, NULL, 0);
    add_opcodes(&pickle, "tt.");
    return pickle;
}

static const char *run_with(tsvm_text record, const char *source) {
    const script_record records[] = {
        {"code/__torch__.py", source, strlen(source)},
        {"code/__torch__.py.debug_pkl", record.bytes, record.length},
        {0},
    };
    return script_run((script_model){.records = records});
}

/* Frees `record`. */
static void expect_place(tsvm_text record, const char *source, const char *place) {
    const char *shown = run_with(record, source);
    cr_expect(strstr(shown, place), "expected %s in %s", place, shown);
    tsvm_text_free(&record);
}

Test(source_map, with_a_table_of_strings) {
    expect_place(new_record(), PRINTED_HEAD PRINTED_CALL, "at model.py:42: return x // 0");
}

Test(source_map, in_the_older_form) {
    expect_place(old_record("a\r\n  b\r\nc", 5), PRINTED_HEAD PRINTED_CALL, "at model.py:41: b");
}

Test(source_map, for_an_error_at_load) {
    expect_place(new_record(), PRINTED_HEAD "y\n", "at model.py:42: return x // 0");
}

Test(source_map, traced_code_names_the_innermost_frame_outside_pytorch) {
    const char *stack = "/env/site-packages/torch/nn/functional.py(12): relu\n"
                        "/home/a (b)/net.py(34): forward\n"
                        "/home/export.py(5): <module>\n";
    expect_place(old_record(stack, 0), PRINTED_HEAD PRINTED_CALL, "at /home/a (b)/net.py:34");
}

Test(source_map, damage_never_hides_the_error) {
    tsvm_text record = new_record();
    for (size_t at = 0; at < record.length; at++) {
        record.bytes[at] ^= (char)(1 << at % 8);
        const char *shown = run_with(record, PRINTED_HEAD PRINTED_CALL);
        cr_assert(strncmp(shown, "error: ", 7) == 0 && strstr(shown, "zero"), "%s", shown);
        record.bytes[at] ^= (char)(1 << at % 8);
    }
    tsvm_text_free(&record);
}
