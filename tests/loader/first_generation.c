/* Archives with a model.json. tests/ops/recorded.c replays the sound ones. */
#include <stdio.h>

#include "tests/support/recorded.h"
#include "tests/support/scratch.h"
#include "tests/support/script.h"

#define FORWARD "op_version_set = 0\ndef forward(self) -> Tensor:\n  return self.training\n"
#define ARENA "'torchscriptArena': {'key': 'code/m.py'}"
#define ROOT(members) "'mainModule': {'name': 'm', " members "}"
#define PARAMETER(id) "'parameters': [{'name': 'training', 'tensorId': '" id "'}]"
#define TENSOR(fields) "'tensors': [{'data': {'key': 'tensors/0'}, " fields "}]"
#define SOUND_ROOT ROOT(PARAMETER("0") ", " ARENA)
#define SOUND_TENSOR TENSOR("'dataType': 'INT64'")

/* `fields` has single quotes for double ones. */
static const char *run(const char *fields, const char *option) {
    char json[600];
    size_t length = (size_t)snprintf(json, sizeof json, "{%s}", fields);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    const script_record records[] = {{"model.json", json, length},
                                     SCRIPT_RECORD("code/m.py", FORWARD),
                                     SCRIPT_RECORD("tensors/0", "\1\0\0\0\0\0\0\0"),
                                     SCRIPT_RECORD("attributes.pkl", "\x80\x02(K\x07t."),
                                     {0}};
    return script_run((script_model){
        .version = 1, .records = records, .options = (const char *[]){option, NULL}});
}

Test(first_generation, eval_clears_the_training_buffer) {
    cr_expect_str_eq(run(SOUND_ROOT ", " SOUND_TENSOR, NULL), "int64[]{1}");
    cr_expect_str_eq(run(SOUND_ROOT ", " SOUND_TENSOR, "eval=true"), "int64[]{0}");
}

Test(first_generation, damage_is_named) {
    static const struct {
        const char *fields, *mention;
    } cases[] = {
        {"'mainModule': ", "model.json"},
        {SOUND_TENSOR, "mainModule"},
        {"'protoVersion': '6', " SOUND_ROOT, "protoVersion 6"},
        {"'protoVersion': '1x', " SOUND_ROOT, "found '1x'"},
        {SOUND_ROOT, "tensor number 0 is named, but there are 0"},
        {SOUND_ROOT ", " TENSOR("'dataType': 'STRING'"), "type STRING"},
        {SOUND_ROOT ", " TENSOR("'dataType': 'INT8', 'isQuantized': true"), "quantized"},
        {SOUND_ROOT ", " TENSOR("'dataType': 'INT64', 'dims': ['2']"), "1 sizes but 0 strides"},
        {SOUND_ROOT ", " TENSOR("'dataType': 'INT64', 'offset': '1'"), "in tensor 0 of model.json"},
        {SOUND_ROOT ", 'tensors': [{'dataType': 'INT64', 'data': {'key': 'lost'}}]", "lost"},
        {ROOT(PARAMETER("-1")), "lacks training"},
        {ROOT("'torchscriptArena': {'key': 'code/lost.py'}"), "lacks the source code/lost.py"},
        {ROOT("'submodules': [{'name': 'a'}, {'name': 'a'}]"), "two attributes named a"},
        {ROOT("'attributes': [{'name': 'a', 'type': 'int', 'id': '0'}]"), "value number 0"},
        {"'protoVersion': '3', " ROOT("'attributes': [{'name': 'a', 'type': 'str'}]"),
         "a as str, but int was saved"},
        {"'protoVersion': '3', " ROOT("'getStateAttributeId': '0'"), "no method __setstate__"},
    };
    for (size_t at = 0; at < TSVM_COUNT_OF(cases); at++) {
        const char *shown = run(cases[at].fields, NULL);
        cr_expect(strstr(shown, "load error: ") && strstr(shown, cases[at].mention), "%s: %s",
                  cases[at].fields, shown);
    }
}

Test(first_generation, converts, .init = scratch_enter, .fini = scratch_leave) {
    tsvm_module *module = recorded_open("first_generation5", NULL), *converted;
    OK(tsvm_module_save(module, "a.tsvm", NULL));
    OK(tsvm_module_open("a.tsvm", NULL, &converted));
    recorded_replay_on(converted, "first_generation5");
    tsvm_module_free(converted);
    tsvm_module_free(module);
}
