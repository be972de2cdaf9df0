/* A table gives the clean file's tensor, or an error that names the cause. */
#include "tests/tools/runmodel.h"

TestSuite(runmodel_tables, .init = scratch_enter, .fini = scratch_leave);

typedef struct {
    const char *text, *mention, *flags;
} sample;

static void expect_all(const sample *samples, size_t count, int exit_status) {
    for (size_t i = 0; i < count; i++) {
        char arguments[1024];
        put_file("table.csv", samples[i].text, strlen(samples[i].text));
        snprintf(arguments, sizeof arguments, ECHO "table.csv %s",
                 samples[i].flags ? samples[i].flags : "");
        expect_run(arguments, exit_status, samples[i].mention);
    }
}

Test(runmodel_tables, untidy_tables_read_as_clean_ones) {
    static const char *const tables[] = {
        "1.5,-2\n3,4",
        "\uFEFFx,y\r\n1.5,-2\r\n\r\n3,4\r\n\r\n",
        "x,y\r\r\n1.5,-2\r\r\n3,4\r\r\n\x1A",
        "Title, of 2024;\n;\n\nx;y\n1,5;-2\n3;4\n",
        "1.5\t-2\r3\t4\r",
        "time (s)  level (dB)\n  1,5   -2\n  3   4  \n",
        "\t1.5,\t\u22122\t\n\t+3,\t4e0\t\n",
        "\"1,5\",\"-2\"\n\"3\", 4,\n",
        "sep=|\n# a \"note\n1.5|-2\n3|4\n",
        "\"sep=;\"\nx;y;\n1,5;-2.0;\n3;4.0;\n",
        "\"x\n\"\"1,2\"\"\",Na\n1.5,-2\n3,4\n",
        "L\xE4nge,2nd\nkg,5\" pipes\n1.5,-2\n3,4\n",
        "x,y\n1.5,-2\nx,y\n3,4\n",
        ",x,y\n0,1.5,-2\n1,3,4\n",
        ",0,1\n0,1.5,-2\n1,3,4\n",
        "\"\",\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",3,4\n",
        ",a,a\n,x,y\nrow,,\n0,1.5,-2\n1,3,4\n",
        ",,\n,x,y\n,1.5,-2\n,3,4\n",
        "# x y\n1.500000e+00 -2.000000e+00\n3.000000e+00 4.000000e+00",
    };
    for (size_t i = 0; i < TSVM_COUNT_OF(tables); i++)
        expect_all(&(sample){tables[i], "float32[2, 2]  [[1.5, -2], [3, 4]]"}, 1, 0);
    static const char wide[] = "\xFF\xFE"
                               "1\0\t\0"
                               "2\0\r\0\n\0";
    put_file("table.csv", wide, sizeof wide - 1);
    expect_run(ECHO "- --cast int64 <table.csv", 0, "int64[1, 2]  [[1, 2]]");
    put_file("table.csv", wide, sizeof wide - 2);
    expect_run(ECHO "table.csv", 1, "cut short");
}

Test(runmodel_tables, numbers_are_read_as_they_are_meant) {
    static const sample samples[] = {
        {"\"1,234.5\",\"2,000\"\n", "[[1234.5, 2000]]"},
        {"1.234,5;2.000;3,125\n", "[[1234.5, 2000, 3.125]]"},
        {"1 234,5;2\u00A0000;1'000.5\n", "[[1234.5, 2000, 1000.5]]"},
        {"1,23,456\t1.234\n", "[[123456, 1.234]]"},
        {"0,1\n2,3\n", "[[0, 1], [2, 3]]"},
        {"1.234,2\n5,6\n", "[[1.234, 2], [5, 6]]"},
        {"level\n\"1,5\"\n2\n\n", "[[1.5], [2]]"},
        {"a,b\nTrue,FALSE\nnan,-inf\n", "[[1, 0], [nan, -inf]]"},
        {"9007199254740993,-9223372036854775808\n", "[[9007199254740993, -9223372036854775808]]",
         "--cast int64"},
        {"9007199254740993.0\n", "[[9007199254740993]]", "--cast int64"},
    };
    expect_all(samples, TSVM_COUNT_OF(samples), 0);
}

Test(runmodel_tables, flags_settle_what_is_in_doubt) {
    static const sample samples[] = {
        {",a,b,kind\n7,5,6,big cat\n", "[[6, 5, 6]]", "--columns 3,2-3"},
        {"a,b\n#N/A,1\n,\n2,3\n", "[[nan, 1], [nan, nan], [2, 3]]", "--missing nan"},
        {"a,b\n#N/A,1\n,\n2,3\n", "[[2, 3]]", "--missing drop"},
        {"level\n1\n\n3\n", "[[1], [-1], [3]]", "--missing -1"},
        {"level\n1,5\n2,5\n", "[[1.5], [2.5]]", "--separator ';'"},
        {"level\n1,5\n3,5\n", "[[1, 5], [3, 5]]", "--separator ,"},
        {"1,5\n2\n", "[[1.5], [2]]", "--decimal comma"},
        {"1;1,234\n", "[[1, 1234]]", "--decimal point"},
        {"0,1\n3,2\n", "[[3, 2]]", "--skip-rows 1"},
        {"0,1\n3,2\n", "[[0, 1], [3, 2]]", "--skip-rows 0"},
    };
    expect_all(samples, TSVM_COUNT_OF(samples), 0);
    expect_run(ECHO "table.csv --missing some", 2, "--missing takes");
}

Test(runmodel_tables, missing_values_are_never_dropped) {
    static const sample samples[] = {
        {"1,,3\n", "line 1, column 2: the value is missing"},
        {"a,b\n#N/A,#N/A\n1,2\n", "line 2, column 1: the value is missing (#N/A)"},
        {"a;b\n#NV;1\n1;2\n", "(#NV)"},
        {"a,b\n1,2\n#NAME?,3\n", "(#NAME?)"},
        {"None,<NA>\n1,2\n", "(None)"},
        {"a,b\n?,?\n1,2\n", "(?)"},
        {"a,b,c\n1,2,\n3,4,\n", "line 2, column 3"},
        {"kind,a\ncat,\ndog,1\n", "line 2, column 2", "--columns 2"},
        {",\n1,2\n", "line 1 has no values"},
        {"a,b\n1,2\n,\n5,6\n", "line 3 has no values"},
        {"a\tb\n1\t2\n\t\n", "line 3 has no values"},
        {"a b\n1 2\n \n5 6\n", "line 3 has no values"},
        {"level\n1.5\n\"\"\n3\n", "line 3 has no values"},
        {"level\n1.5\n\n3\n", "line 3 has no values"},
    };
    expect_all(samples, TSVM_COUNT_OF(samples), 1);
}

Test(runmodel_tables, a_file_that_is_cut_short_is_refused) {
    static const sample samples[] = {
        {"1,2\n3,4\n5\n", "line 3 has 1 value,"},
        {"1.5,2.5\n3.5", "cut short"},
        {"1,2,a\n3,4", "cut short", "--columns 1-2"},
        {"1,2\n3,", "line 2, column 2"},
        {"\"1\",\"2\"\n\"3\",\"4", "never closed"},
        {"1.500000e+01\n2.500000", "cut short"},
        {"1.50\n2.25\n3.7", "cut short"},
        {"0.8414709848078965\n0.90929742682568\n0.1411", "cut short"},
        {"a,b\n", "found none"},
    };
    expect_all(samples, TSVM_COUNT_OF(samples), 1);
}

Test(runmodel_tables, doubtful_tables_name_the_cause) {
    static const sample samples[] = {
        {"1;1,234\n", "comma in 1,234 may mark thousands or decimals"},
        {"1,5;1.234\n", "point in 1.234"},
        {"a;b\n1.234;5\n", "point in 1.234"},
        {"a\tb\n1.234\t5\n999\t6\n", "point in 1.234"},
        {"1,5;1\n2.5;1\n", "one decimal mark"},
        {"level\n1,5\n2,5\n", "may be one number"},
        {"1,5\n2,05\n", "may be one number"},
        {"1 234,5\n2 345,5\n", "may be one number"},
        {"1,5\n2\n3,5\n", "part of a number"},
        {"a,b\n1,234.5,6\n", "line 2 has 3 values, but the header has 2"},
        {",a\n7,5\n", "may be an index"},
        {"a b\n1 5 6\n2 7 8\n", "may be an index"},
        {"0\n7\n5\n", "may be a header"},
        {"6,5393e+02\n", "may be one number"},
        {"0,1,2\n7,6,5\n", "may be a header"},
        {"0\n1.5\n2.5\n", "may be a header"},
        {"400,410\n0.5,0.25\n", "may be a header"},
        {"name,2023,2024\ncat,5,6\n", "may be a header", "--columns 2-3"},
        {"12%\n1\n", "\"12%\""},
        {"3kg\n1\n", "line 1"},
        {"level\n\uFF11\uFF0E\uFF15\n2\n", "line 2, column 1"},
        {"1e39\n", "does not fit in float32"},
        {"256\n", "does not fit in uint8", "--cast uint8"},
        {"9223372036854775808\n", "does not fit in int64", "--cast int64"},
        {"1.23457E+17\n", "lost its last digits", "--cast int64"},
        {"\x1F\x8B\x08", "compressed"},
    };
    expect_all(samples, TSVM_COUNT_OF(samples), 1);
}
