/* Tells the program which parts of its state can change, for hosts that must know whether calls
 * depend on those before them. */
#include "loader/passes/passes.h"

tsvm_status *tsvm_list_changing_state(tsvm_optimiser *opt) {
    tsvm_program *program = opt->program;
    for (size_t i = 0; i < program->classes.count; i++) {
        const tsvm_class *class_of = program->classes.items[i];
        const tsvm_class_facts *facts = tsvm_facts_of_class(opt, class_of);
        for (size_t k = 0; facts && facts->object_count && k < class_of->attributes.count; k++) {
            tsvm_attribute *attribute = &class_of->attributes.items[k];
            if (facts->assigned[k] ||
                tsvm_effects_on_cell(opt, facts->first_cell + k) & TSVM_CHANGED)
                TSVM_TRY(tsvm_map_put(&program->changes.attributes, attribute, TSVM_BY_ADDRESS,
                                      attribute));
        }
    }
    size_t globals;
    tsvm_children(program->globals, &globals);
    for (size_t i = 0; i < globals; i++)
        program->changes.globals |= (tsvm_effects_on_cell(opt, i) & TSVM_CHANGED) != 0;
    program->changes.are_known = true;
    return NULL;
}
