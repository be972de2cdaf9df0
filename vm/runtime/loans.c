/* Borrowing the host's tensors and objects for a call, and giving them back. */
#include "vm/runtime/loans.h"

#include "vm/runtime/export.h"
#include "vm/value/copy.h"

enum { UNINDEXED_LOANS = 8 };

static bool views_hosts_memory(tsvm_value value) {
    return value.kind == TSVM_TENSOR && value.tensor->storage->owned_by_host;
}

static void unlist(tsvm_tensor *view) {
    view->on_loan = false;
    tsvm_ref_release(&view->ref);
}

/* Leaves the views that something else still refers to. */
static void prune_views(tsvm_loans *loans) {
    size_t kept = 0;
    for (size_t i = 0; i < loans->views.count; i++) {
        tsvm_tensor *view = loans->views.items[i];
        if (tsvm_ref_is_unique(&view->ref) || !view->storage->owned_by_host)
            unlist(view);
        else
            loans->views.items[kept++] = view;
    }
    loans->views.count = kept;
}

/* The list always has space for one more, so the tensor is listed even if this fails. */
__attribute__((noinline)) static tsvm_status *add_view(tsvm_loans *loans, tsvm_value value) {
    value.tensor->on_loan = true;
    loans->views.items[loans->views.count++] = tsvm_retain(value).tensor;
    if (loans->views.count < loans->views.capacity)
        return NULL;
    prune_views(loans);
    return TSVM_RESERVE(&loans->views, 2 * loans->views.count + 1);
}

static inline tsvm_status *list_view(tsvm_loans *loans, tsvm_value value) {
    return views_hosts_memory(value) && !value.tensor->on_loan ? add_view(loans, value) : NULL;
}

tsvm_status *tsvm_loans_begin(tsvm_loans *loans, tsvm_suspects *suspects) {
    TSVM_TRY(TSVM_RESERVE(&loans->views, 1));
    loans->active = true;
    loans->suspects = suspects;
    return NULL;
}

tsvm_status *tsvm_note_views(tsvm_loans *loans, tsvm_value written, const tsvm_value *results,
                             size_t count) {
    TSVM_TRY(list_view(loans, written));
    for (const tsvm_value *result = results; result < results + count; result++) {
        TSVM_TRY(list_view(loans, *result));
        /* Only a new list, as from split, can hold new views. */
        if (result->kind == TSVM_LIST && tsvm_ref_is_unique(result->ref) &&
            result->list->count > 0 && result->list->items[0].kind == TSVM_TENSOR)
            for (size_t i = 0; i < result->list->count; i++)
                TSVM_TRY(list_view(loans, result->list->items[i]));
    }
    return NULL;
}

static tsvm_ref *own_of(const tsvm_loans *loans, const tsvm_ref *hosts) {
    for (size_t i = 0; i < loans->list.count && i < UNINDEXED_LOANS; i++)
        if (loans->list.items[i].hosts.ref == hosts)
            return loans->list.items[i].own.ref;
    return loans->index.count ? tsvm_map_get(&loans->index, hosts, TSVM_BY_ADDRESS) : NULL;
}

/* Replaces the host's tensor or container in `slot` by one of the call's own, over the same parts.
 */
static tsvm_status *take_on_loan(tsvm_loans *loans, tsvm_value *slot, bool inner) {
    TSVM_TRY(TSVM_RESERVE(&loans->list, loans->list.count + 1));
    tsvm_loan loan = {*slot, {.kind = TSVM_TENSOR}, inner};
    TSVM_TRY(slot->kind == TSVM_TENSOR ? tsvm_tensor_alias(slot->tensor, &loan.own.tensor)
                                       : tsvm_copy_shallow(*slot, &loan.own));
    loans->list.items[loans->list.count++] = loan;
    *slot = tsvm_retain(loan.own);
    if (loans->list.count > UNINDEXED_LOANS)
        TSVM_TRY(tsvm_map_put(&loans->index, loan.hosts.ref, TSVM_BY_ADDRESS, loan.own.ref));
    return slot->kind == TSVM_TENSOR ? list_view(loans, *slot)
                                     : tsvm_suspect(loans->suspects, *slot);
}

/* Where the host has let go, the memory becomes the model's. */
static tsvm_status *borrow_made_tensor(tsvm_loans *loans, tsvm_value *slot) {
    tsvm_storage *storage = slot->tensor->storage;
    bool let_go = tsvm_ref_is_unique(slot->ref);
    if (let_go && tsvm_ref_is_unique(&storage->ref) && storage->borrowers == 0)
        storage->owned_by_host = false;
    if (!loans->active)
        return NULL;
    if (!let_go) {
        tsvm_tensor *alias;
        TSVM_TRY(tsvm_tensor_alias(slot->tensor, &alias));
        tsvm_assign(slot, tsvm_of_tensor(alias));
    }
    return list_view(loans, *slot);
}

/* Where a value stands. tsvm_import has copied the containers outside any object. */
typedef struct {
    int depth;
    bool in_result, in_object;
} position;

static tsvm_status *borrow(tsvm_loans *loans, tsvm_value *slot, position at) {
    bool is_tensor = views_hosts_memory(*slot), is_object = tsvm_has_mutable_identity(*slot);
    if (is_tensor && at.in_result && !at.in_object)
        return borrow_made_tensor(loans, slot);
    if (!(is_tensor || is_object || (tsvm_is_container(*slot) && slot->kind != TSVM_OBJECT)) ||
        slot->ref->sealed)
        return NULL;
    if (is_tensor || is_object || at.in_object) {
        if (!loans->active)
            return NULL;
        tsvm_ref *own = own_of(loans, slot->ref);
        if (own) {
            tsvm_assign(slot, tsvm_retain(tsvm_of_ref(own)));
            return NULL;
        }
        TSVM_TRY(take_on_loan(loans, slot, at.in_object && !is_tensor));
    }
    if (is_tensor)
        return NULL;
    if (at.depth++ > TSVM_MAX_NESTING)
        return tsvm_nested_too_deep();
    at.in_object |= is_object;
    size_t count;
    tsvm_value *children = tsvm_referents(*slot, &count);
    for (size_t i = 0; i < count; i++)
        if (tsvm_is_counted(children[i]))
            TSVM_TRY(borrow(loans, &children[i], at));
    if (slot->kind == TSVM_DICT)
        tsvm_dict_reindex(slot->dict);
    return NULL;
}

tsvm_status *tsvm_borrow_argument(tsvm_loans *loans, tsvm_value *slot) {
    return borrow(loans, slot, (position){0});
}

tsvm_status *tsvm_borrow_result(tsvm_loans *loans, tsvm_value *slot) {
    return borrow(loans, slot, (position){.in_result = true});
}

static tsvm_status *note_moved(tsvm_loans *loans, tsvm_value value, tsvm_map *visited) {
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    if (count == 0)
        return list_view(loans, value);
    if (tsvm_map_get(visited, value.ref, TSVM_BY_ADDRESS))
        return NULL;
    TSVM_TRY(tsvm_map_put(visited, value.ref, TSVM_BY_ADDRESS, value.ref));
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(note_moved(loans, children[i], visited));
    return NULL;
}

tsvm_status *tsvm_note_moved_arguments(tsvm_loans *loans, tsvm_value arguments) {
    tsvm_map visited = {0};
    tsvm_status *status = note_moved(loans, arguments, &visited);
    tsvm_map_free(&visited);
    return status;
}

static bool is_same_view(const tsvm_tensor *a, const tsvm_tensor *b) {
    bool same = a->storage == b->storage && a->offset == b->offset && a->dtype == b->dtype &&
                a->rank == b->rank && a->extra == b->extra;
    for (int d = 0; same && d < a->rank; d++)
        same = a->size[d] == b->size[d] && a->stride[d] == b->stride[d];
    return same;
}

static bool has_same_referents(const tsvm_loans *loans, const tsvm_loan *loan) {
    size_t count, own_count;
    const tsvm_value *hosts = tsvm_referents(loan->hosts, &count);
    const tsvm_value *own = tsvm_referents(loan->own, &own_count);
    bool same = count == own_count;
    for (size_t i = 0; same && i < count; i++)
        same = hosts[i].kind == own[i].kind &&
               (own[i].kind <= TSVM_NONE || hosts[i].i == own[i].i ||
                (tsvm_is_counted(own[i]) && own_of(loans, hosts[i].ref) == own[i].ref));
    return same;
}

static bool is_outer_object(const tsvm_loan *loan) {
    return !loan->inner && loan->own.kind != TSVM_TENSOR;
}

static void swap_contents(tsvm_value a, tsvm_value b) {
    tsvm_future *future = tsvm_future_of(a), *other = tsvm_future_of(b);
    if (future) {
        tsvm_future held = *future;
        *future = *other;
        *other = held;
    }
    for (size_t i = 0; !future && i < a.object->count; i++) {
        tsvm_value held = a.object->attributes[i];
        a.object->attributes[i] = b.object->attributes[i];
        b.object->attributes[i] = held;
    }
}

/* Fills `changes` with the new contents of each loan that needs them, and None for the others. */
static tsvm_status *export_changes(const tsvm_loans *loans, bool objects_changed, tsvm_ref *keeper,
                                   tsvm_value *changes) {
    tsvm_export_request request = {TSVM_EXPORT_RESULT, keeper};
    TSVM_TRY(tsvm_list_new(loans->list.count, changes));
    tsvm_status *status = NULL;
    for (size_t i = 0; !status && i < loans->list.count; i++) {
        const tsvm_loan *loan = &loans->list.items[i];
        tsvm_value *change = &changes->list->items[i];
        if (loan->own.kind == TSVM_TENSOR && !is_same_view(loan->hosts.tensor, loan->own.tensor))
            *change = tsvm_retain(loan->own);
        if (!objects_changed || !is_outer_object(loan))
            continue;
        status =
            tsvm_map_put(&request.replacements, loan->own.ref, TSVM_BY_ADDRESS, loan->hosts.ref);
        if (!status)
            status = tsvm_copy_shallow(loan->own, change);
    }
    if (!status)
        return tsvm_export(changes, request);
    tsvm_map_free(&request.replacements);
    return status;
}

/* Threads may share an argument that no model changes, so nothing else is written to. */
static tsvm_status *write_back(const tsvm_loans *loans, tsvm_ref *keeper, tsvm_value *changes) {
    bool tensors_changed = false, objects_changed = false;
    for (const tsvm_loan *loan = loans->list.items; loan < loans->list.items + loans->list.count;
         loan++) {
        if (loan->own.kind == TSVM_TENSOR)
            tensors_changed |= !is_same_view(loan->hosts.tensor, loan->own.tensor);
        else
            objects_changed |= !has_same_referents(loans, loan);
    }
    if (!tensors_changed && !objects_changed)
        return NULL;
    tsvm_status *status = export_changes(loans, objects_changed, keeper, changes);
    for (size_t i = 0; !status && i < loans->list.count; i++) {
        tsvm_value hosts = loans->list.items[i].hosts, change = changes->list->items[i];
        if (change.kind == TSVM_TENSOR)
            tsvm_become(hosts.tensor, change.tensor);
        else if (change.kind != TSVM_NONE)
            swap_contents(hosts, change);
    }
    return status;
}

tsvm_status *tsvm_loans_write_back(tsvm_loans *loans, tsvm_ref *keeper) {
    if (loans->list.count == 0)
        return NULL;
    /* It ends up with the old contents of the host's objects. */
    tsvm_value changes = tsvm_none();
    tsvm_status *status = write_back(loans, keeper, &changes);
    /* Backwards, so that an object goes after its parts. */
    while (loans->list.count > 0) {
        const tsvm_loan *loan = &loans->list.items[--loans->list.count];
        tsvm_release(loan->own);
        tsvm_release_exported(loan->hosts);
    }
    if (changes.kind != TSVM_NONE)
        tsvm_release_graph(changes);
    tsvm_map_free(&loans->index);
    return status;
}

/* As when a back end has copied an argument to its device, and the state keeps all of the copy. */
static bool can_keep_memory(const tsvm_tensor *view) {
    const tsvm_storage *storage = view->storage;
    return tsvm_ref_is_unique(&storage->ref) && storage->borrowers == 0 &&
           (size_t)tsvm_numel(view) * tsvm_element_size(view->dtype) == storage->bytes;
}

static tsvm_status *copy_kept_views(tsvm_loans *loans, tsvm_exec *exec, bool entered,
                                    tsvm_unshare_policy policy) {
    bool enters = false;
    for (size_t i = 0; i < loans->views.count; i++)
        enters |= !entered && loans->views.items[i]->storage->backend;
    const tsvm_backend *backend = exec->settings->backend;
    TSVM_TRY(enters ? backend->enter(exec) : NULL);
    tsvm_status *status = tsvm_unshare(exec, loans->views.items, loans->views.count, policy);
    return enters ? backend->leave(exec, status) : status;
}

tsvm_status *tsvm_loans_end(tsvm_loans *loans, tsvm_exec *exec, bool entered,
                            tsvm_unshare_policy policy) {
    loans->active = false;
    prune_views(loans);
    if (loans->views.count == 0)
        return NULL;
    for (size_t i = 0; i < loans->views.count; i++)
        if (can_keep_memory(loans->views.items[i]))
            loans->views.items[i]->storage->owned_by_host = false;
    prune_views(loans);
    tsvm_status *status = copy_kept_views(loans, exec, entered, policy);
    while (loans->views.count > 0)
        unlist(loans->views.items[--loans->views.count]);
    return status;
}

void tsvm_loans_free(tsvm_loans *loans) {
    tsvm_free(loans->list.items);
    tsvm_free(loans->views.items);
}
