/* Values as text. */
#include "vm/value/show.h"

#include "vm/value/tensor.h"
#include "vm/value/type.h"

enum { DEEPEST_SHOWN = 16 };

static void add_value(tsvm_text *text, tsvm_value value, const tsvm_tensor_printer *printer,
                      int depth);

static void add_container(tsvm_text *text, tsvm_value value, const char *brackets,
                          const tsvm_tensor_printer *printer, int depth) {
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    tsvm_text_add(text, &brackets[0], 1);
    for (size_t i = 0; i < count && !text->failure; i++) {
        if (i > 0)
            tsvm_text_add(text, value.kind == TSVM_DICT && i % 2 ? ": " : ", ", 2);
        size_t before = text->length;
        add_value(text, children[i], printer, depth + 1);
        if (printer && !text->failure)
            text->failure = printer->pace(printer->user, (int64_t)(text->length - before));
    }
    if (value.kind == TSVM_TUPLE && count == 1)
        tsvm_text_add(text, ",", 1);
    tsvm_text_add(text, &brackets[1], 1);
}

static void add_tensor(tsvm_text *text, const tsvm_tensor *tensor,
                       const tsvm_tensor_printer *printer) {
    tsvm_status *status = NULL;
    if (!printer)
        tsvm_text_printf(text, "%s", tsvm_show_tensor(tensor).text);
    else if (!text->failure)
        status = printer->add(printer->user, text, tensor);
    if (text->failure)
        tsvm_status_free(status);
    else
        text->failure = status;
}

static void add_object(tsvm_text *text, const tsvm_object *object, int depth) {
    if (object->class_of->kind != TSVM_CLASS_ENUM || object->count == 0) {
        tsvm_text_printf(text, "<%s object>", object->class_of->name);
        return;
    }
    tsvm_text_printf(text, "Enum<%s.", object->class_of->name);
    add_value(text, object->attributes[0], NULL, depth + 1);
    tsvm_text_add(text, ">", 1);
}

static void add_value(tsvm_text *text, tsvm_value value, const tsvm_tensor_printer *printer,
                      int depth) {
    if (depth > DEEPEST_SHOWN) {
        tsvm_text_add(text, "...", 3);
        return;
    }
    switch (value.kind) {
    case TSVM_BOOL:
        tsvm_text_printf(text, "%s", value.i ? "True" : "False");
        break;
    case TSVM_INT:
        tsvm_text_printf(text, "%" PRId64, value.i);
        break;
    case TSVM_FLOAT:
        tsvm_text_add_float(text, value.f);
        break;
    case TSVM_COMPLEX:
        tsvm_text_add_float(text, value.z->real);
        tsvm_text_add(text, value.z->imaginary >= 0 ? "+" : "-", 1);
        tsvm_text_add_float(text, fabs(value.z->imaginary));
        tsvm_text_add(text, "j", 1);
        break;
    case TSVM_DEVICE:
        tsvm_text_printf(text, "%s", tsvm_device_name(value.device));
        break;
    case TSVM_STRING:
        tsvm_text_add(text, value.string->bytes, value.string->length);
        break;
    case TSVM_TENSOR:
        add_tensor(text, value.tensor, printer);
        break;
    case TSVM_TUPLE:
        add_container(text, value, "()", printer, depth);
        break;
    case TSVM_LIST:
        add_container(text, value, "[]", printer, depth);
        break;
    case TSVM_DICT:
        add_container(text, value, "{}", printer, depth);
        break;
    case TSVM_OBJECT:
        add_object(text, value.object, depth);
        break;
    case TSVM_OPAQUE:
        tsvm_text_printf(text, "<%s>", value.opaque->class_of->name);
        break;
    default:
        tsvm_text_printf(text, "%s", tsvm_kind_name(value.kind));
    }
}

void tsvm_text_add_value(tsvm_text *text, tsvm_value value) {
    add_value(text, value, NULL, 0);
}

void tsvm_text_add_value_with(tsvm_text *text, tsvm_value value,
                              const tsvm_tensor_printer *printer) {
    add_value(text, value, printer, 0);
}

static void add_brief(tsvm_text *text, tsvm_value value, int depth) {
    enum { MOST_ITEMS = 8, LONGEST_STRING = 60, DEEPEST = 2 };
    if (value.kind == TSVM_STRING) {
        tsvm_text_printf(text, "\"%.*s%s\"", LONGEST_STRING, value.string->bytes,
                         value.string->length > LONGEST_STRING ? "..." : "");
    } else if (value.kind == TSVM_DICT) {
        tsvm_text_printf(text, "{%zu items}", value.dict->count);
    } else if (value.kind == TSVM_LIST || value.kind == TSVM_TUPLE) {
        tsvm_text_add(text, value.kind == TSVM_LIST ? "[" : "(", 1);
        size_t i = 0;
        for (; i < value.list->count && i < MOST_ITEMS && depth < DEEPEST; i++) {
            tsvm_text_add(text, ", ", i ? 2 : 0);
            add_brief(text, value.list->items[i], depth + 1);
        }
        if (i < value.list->count)
            tsvm_text_printf(text, "%s...", i ? ", " : "");
        tsvm_text_add(text, value.kind == TSVM_LIST ? "]" : ")", 1);
    } else {
        add_value(text, value, NULL, DEEPEST_SHOWN - 1);
    }
}

void tsvm_text_add_brief(tsvm_text *text, tsvm_value value) {
    add_brief(text, value, 0);
}
