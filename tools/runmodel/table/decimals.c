/* Tells a column's decimal mark from the one that groups its thousands. */
#include "tools/runmodel/table/cell.h"
#include "tools/runmodel/table/table.h"

enum { POINT, COMMA, MARKS };
static const char marks[] = ".,";

/* Where something was first seen. */
typedef struct {
    size_t line;
    const char *cell;
} sighting;

typedef struct {
    sighting decimal[MARKS]; /* a number that only this decimal mark explains, as 1,5 and 1.234,5 */
    sighting either[MARKS];  /* one where this mark may do either job, as 1,234 */
    bool groups[MARKS];      /* this mark surely groups thousands */
    bool integers;           /* with no mark at all */
} evidence;

static void note(sighting *first, const row *r, const char *cell) {
    if (!first->cell)
        *first = (sighting){r->line, cell};
}

static void gather(const table *t, size_t index, evidence *found) {
    for (const row *r = t->body; r < t->end; r++) {
        const char *cell = cell_at(&t->text, r, index), *mark = strpbrk(cell, marks);
        found->integers |= is_count(cell + (*cell == '-'));
        numeral number;
        bool point = mark && read_numeral(cell, '.', &number);
        bool comma = mark && read_numeral(cell, ',', &number);
        if (point && comma) {
            note(&found->either[*mark == ','], r, cell);
        } else if (point || comma) {
            note(&found->decimal[comma], r, cell);
            found->groups[!comma] |= strchr(cell, marks[!comma]) != NULL;
        }
    }
}

/* The decimal mark of a column in which `mark` may do either job, or MARKS where nothing tells. */
static int interpret(const table *t, int mark, const evidence *own, const evidence *all) {
    if (own->decimal[mark].cell)
        return mark;
    if (all->decimal[!mark].cell)
        return all->groups[mark] && !all->decimal[mark].cell ? !mark : MARKS;
    if (all->decimal[mark].cell)
        return mark;
    /* Spreadsheets that group with points separate with semicolons or tabs, and leave 999 bare. */
    char separator = t->text.separator;
    return mark == POINT && (separator == ',' || (separator != ';' && !own->integers)) ? POINT
                                                                                       : MARKS;
}

static tsvm_status *decide(const table *t, const evidence *all, column *c) {
    evidence own = {0};
    gather(t, c->index, &own);
    const sighting *point = &own.decimal[POINT], *comma = &own.decimal[COMMA];
    if (point->cell && comma->cell)
        return failure(TSVM_ERR_FORMAT,
                       "column %zu has %s in line %zu and %s in line %zu; use one decimal mark",
                       c->index + 1, comma->cell, comma->line, point->cell, point->line);
    int decimal = point->cell ? POINT : comma->cell ? COMMA : MARKS;
    for (int mark = 0; mark < MARKS; mark++) {
        const sighting *doubt = &own.either[mark];
        if (!doubt->cell)
            continue;
        int meant = interpret(t, mark, &own, all);
        if (meant == MARKS || (decimal != MARKS && meant != decimal))
            return failure(TSVM_ERR_FORMAT,
                           "line %zu: the %s in %s may mark thousands or decimals; give --decimal "
                           "point or --decimal comma",
                           doubt->line, mark == POINT ? "point" : "comma", doubt->cell);
        decimal = meant;
    }
    c->decimal = marks[decimal == COMMA];
    return NULL;
}

tsvm_status *find_decimal_marks(table *t) {
    evidence all = {0};
    for (size_t i = 0; i < t->columns.count; i++)
        gather(t, t->columns.items[i].index, &all);
    for (size_t i = 0; i < t->columns.count; i++)
        TRY(decide(t, &all, &t->columns.items[i]));
    return NULL;
}
