/* Molecular dynamics: `dynamics models/force_field.pt`. The model gives the energy of a cluster of
 * atoms, and the forces on them as its gradient. Velocity Verlet then keeps the total constant. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tsvm.h>

enum { SIDE = 3, ATOMS = SIDE * SIDE * SIDE, COORDINATES = 3 * ATOMS };
enum { STEPS = 2000, STEPS_PER_LINE = 250 };
static const double SPACING = 1.1, TIME_STEP = 0.002; /* each atom has a mass of 1 */

static void check(tsvm_status *status) {
    if (!status)
        return;
    fprintf(stderr, "dynamics: %s\n", tsvm_status_message(status));
    tsvm_status_free(status);
    exit(1);
}

static double find_forces(tsvm_context *context, const tsvm_method *forward, tsvm_value *positions,
                          double *forces) {
    tsvm_value *result;
    double potential;
    check(tsvm_call(context, NULL, forward, &positions, 1, &result));
    check(tsvm_value_read(tsvm_value_item(result, 0), TSVM_FLOAT64, &potential, 1));
    check(tsvm_value_read(tsvm_value_item(result, 1), TSVM_FLOAT64, forces, COORDINATES));
    tsvm_value_free(result);
    return potential;
}

int main(int argc, char **argv) {
    tsvm_module *module;
    const tsvm_method *forward;
    tsvm_context *context;
    tsvm_value *positions;
    check(tsvm_module_open(argv[argc - 1], NULL, &module));
    check(tsvm_module_method(module, NULL, &forward));
    check(tsvm_context_new(module, NULL, &context));
    check(tsvm_value_new_tensor(TSVM_FLOAT64, (int64_t[]){ATOMS, 3}, 2, NULL, &positions));

    /* A cube at rest, a little out of true. It falls into a closer packing, and heats up. */
    double *x = tsvm_value_data(positions), velocities[COORDINATES] = {0}, forces[COORDINATES];
    for (int i = 0; i < COORDINATES; i++) {
        int atom = i / 3, place[] = {atom % SIDE, atom / SIDE % SIDE, atom / SIDE / SIDE};
        x[i] = SPACING * place[i % 3] + 0.03 * sin(i * i);
    }

    double start = find_forces(context, forward, positions, forces), drift = 0;
    printf("%5s %10s %10s %10s\n", "step", "potential", "kinetic", "total");
    for (int step = 1; step <= STEPS; step++) {
        for (int i = 0; i < COORDINATES; i++) {
            velocities[i] += TIME_STEP / 2 * forces[i];
            x[i] += TIME_STEP * velocities[i];
        }
        double potential = find_forces(context, forward, positions, forces), kinetic = 0;
        for (int i = 0; i < COORDINATES; i++) {
            velocities[i] += TIME_STEP / 2 * forces[i];
            kinetic += velocities[i] * velocities[i] / 2;
        }
        drift = fmax(drift, fabs((potential + kinetic) / start - 1));
        if (step % STEPS_PER_LINE == 0)
            printf("%5d %10.3f %10.3f %10.3f\n", step, potential, kinetic, potential + kinetic);
    }
    printf("the total stayed within %.2f%% of its start\n", ceil(drift * 1e4) / 100);

    tsvm_value_free(positions);
    tsvm_context_free(context);
    tsvm_module_free(module);
    return 0;
}
