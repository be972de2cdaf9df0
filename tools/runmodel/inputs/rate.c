/* Keeps a method's own parameter for the sample rate in step with its audio. */
#include "tools/runmodel/inputs/rate.h"

size_t rate_parameter(const tsvm_method *method) {
    for (size_t i = 0; i < tsvm_method_parameter_count(method); i++) {
        const char *name = tsvm_method_parameter_name(method, i);
        const tsvm_type *type = tsvm_method_type_of_parameter(method, i);
        if ((strcmp(name, "sr") == 0 || strcmp(name, "sample_rate") == 0 ||
             strcmp(name, "sampling_rate") == 0) &&
            (is_type(type, TSVM_INT) || is_type(type, TSVM_FLOAT) || is_type(type, TSVM_TENSOR)))
            return i;
    }
    return SIZE_MAX;
}

/* 0 for a number that is no rate. */
static size_t as_rate(double number) {
    return number >= 1 && number <= INT32_MAX && number == (int32_t)number ? (size_t)number : 0;
}

static size_t rate_in(const tsvm_value *value) {
    double number = as_float(value);
    if (is_tensor(value) && tsvm_value_count(value) == 1)
        tsvm_status_free(tsvm_value_read(value, TSVM_FLOAT64, &number, 1));
    return as_rate(number);
}

tsvm_status *choose_rate(const request *asked, const char *operand, call *prepared) {
    audio_state *audio = &prepared->audio;
    size_t parameter = rate_parameter(prepared->method);
    TRY(request_count(asked, FLAG_SAMPLE_RATE, INT32_MAX, &audio->wanted_rate));
    audio->shares_rate = parameter != SIZE_MAX;
    if (parameter == SIZE_MAX)
        return NULL;
    tsvm_value *spec;
    TRY(tsvm_method_parameter_spec(prepared->method, parameter, &spec));
    size_t own = int_at(spec, "fixed") ? rate_in(tsvm_value_find(spec, "value")) : 0;
    tsvm_value_free(spec);
    if (operand) {
        char *end;
        double number = strtod(operand, &end);
        own = *end ? own : as_rate(number);
    }
    if (own && audio->wanted_rate && own != audio->wanted_rate)
        return failure(ERR_USAGE, "--sample-rate is %zu, but '%s' is %zu", audio->wanted_rate,
                       tsvm_method_parameter_name(prepared->method, parameter), own);
    audio->wanted_rate = own ? own : audio->wanted_rate;
    return NULL;
}

tsvm_status *settle_rate(call *prepared) {
    audio_state *audio = &prepared->audio;
    size_t parameter = rate_parameter(prepared->method), heard = audio->rate;
    audio->rate = heard ? heard : audio->wanted_rate;
    if (parameter == SIZE_MAX)
        return NULL;
    tsvm_value **argument = &prepared->args.items[parameter];
    size_t given = rate_in(*argument);
    if (heard && given && given != heard)
        return failure(TSVM_ERR_VALUE,
                       "'%s' is %zu, but the audio is at %zu Hz; --sample-rate %zu resamples it",
                       tsvm_method_parameter_name(prepared->method, parameter), given, heard,
                       given);
    audio->rate = given ? given : audio->rate;
    if (*argument || !audio->rate)
        return NULL;
    tsvm_value *rate;
    TRY(tsvm_value_new_int((int64_t)audio->rate, &rate));
    tsvm_status *status = conform(rate, prepared->method, parameter, NO_CAST, argument);
    tsvm_value_free(rate);
    return status;
}
