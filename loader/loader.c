/* The public functions that set up a loader. */
#include "loader/loader.h"

#include "vm/api/handles.h"

tsvm_status *tsvm_customs_add(tsvm_customs *customs, tsvm_custom_def def) {
    TSVM_TRY(tsvm_arena_string(&customs->schemas, def.schema, strlen(def.schema), &def.schema));
    return TSVM_PUSH(&customs->defs, def);
}

void tsvm_customs_free(tsvm_customs *customs) {
    tsvm_free(customs->defs.items);
    tsvm_arena_free(&customs->schemas);
}

tsvm_status *tsvm_loader_new(tsvm_loader **out) {
    TSVM_TRY(tsvm_clear_out(out));
    return tsvm_alloc_zeroed(1, sizeof **out, out);
}

void tsvm_loader_free(tsvm_loader *loader) {
    if (loader)
        tsvm_customs_free(&loader->customs);
    tsvm_free(loader);
}

void tsvm_loader_set_log(tsvm_loader *loader, tsvm_log_fn *log, void *user) {
    if (loader) {
        loader->log = log;
        loader->log_user = user;
    }
}

/* So that the host hears of a wrong schema here, and not from some later load. */
static tsvm_status *check_schema(const char *text) {
    tsvm_arena arena = {0};
    tsvm_schema schema = {0};
    tsvm_status *status = tsvm_schema_parse(&arena, text, &schema);
    if (!status && schema.result_count > TSVM_MAX_RESULTS)
        status = tsvm_error(TSVM_ERR_LIMIT, "%s has %" PRIu32 " results, but the limit is %d",
                            schema.name, schema.result_count, TSVM_MAX_RESULTS);
    tsvm_schema_finish(&schema);
    tsvm_arena_free(&arena);
    return status;
}

tsvm_status *tsvm_loader_add_operator(tsvm_loader *loader, const char *schema,
                                      tsvm_operator_fn *function, void *user) {
    TSVM_TRY(tsvm_check_given(loader, "loader"));
    TSVM_TRY(tsvm_check_given(schema, "schema"));
    TSVM_TRY(tsvm_check_given(function, "function"));
    TSVM_TRY(check_schema(schema));
    return tsvm_customs_add(&loader->customs, (tsvm_custom_def){schema, function, user});
}

void tsvm_loader_interrupt(tsvm_loader *loader) {
    if (loader)
        atomic_fetch_add(&loader->interrupts, 1);
}
