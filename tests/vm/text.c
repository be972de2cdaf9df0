/* Statuses, options, and numbers as text. */
#include "vm/base/text.h"

#include <locale.h>

#include "tests/support/check.h"
#include "tests/support/script.h"
#include "vm/base/options.h"

Test(status, escapes_what_a_terminal_would_obey) {
    tsvm_status *status = tsvm_error(TSVM_ERR_FORMAT, "%s", "a\x1b[2J \xc2\x9b \xff c\xc3\xa4t");
    status = tsvm_status_note(tsvm_status_prefix(status, "file: "), "line\r");
    cr_assert_str_eq(tsvm_status_message(status),
                     "file: a\\x1b[2J \\xc2\\x9b \\xff c\xc3\xa4t\n  line\\x0d");
    tsvm_status_free(status);
}

Test(options, take_each_kind_and_name_what_is_wrong) {
    bool flag = false;
    int64_t count = 0;
    size_t bytes = 0;
    const tsvm_option known[] = {
        {"flag", TSVM_OPTION_BOOL, &flag},
        {"count", TSVM_OPTION_COUNT, &count},
        {"bytes", TSVM_OPTION_BYTES, &bytes},
    };
    OK(tsvm_options_parse((const char *[]){"flag=on", "count=12", "bytes=1.5M", NULL}, known, 3));
    cr_assert(flag && count == 12 && bytes == 3 << 19);
    const char *const wrong[][2] = {
        {"flag=yes", "true or false"},
        {"count=-1", "whole number"},
        {"count=99999999999999999999", "whole number"},
        {"bytes=3X", "200M"},
        {"flags=on", "the options are: flag, count, bytes"},
        {"flag", "key=value"},
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(wrong); i++)
        FAILS(tsvm_options_parse((const char *[]){wrong[i][0], NULL}, known, 3), TSVM_ERR_ARGUMENT,
              wrong[i][1]);
}

Test(text, numbers_ignore_a_locale_with_decimal_commas) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8"))
        cr_skip_test("the de_DE.UTF-8 locale is not installed");
    cr_assert_str_eq(localeconv()->decimal_point, ",");
    expect_result(
        "return (str(torch.add(1.25, float(\"0.25\"))), torch.percentFormat(\"%f\", 0.5))",
        "(1.5, 0.500000)");
    cr_assert_str_eq(localeconv()->decimal_point, ",");
}
