/* Ctrl-C. Python's handler only sets a flag, which nobody reads while a model runs, so ours goes in
 * front of it. A program with a handler of its own may not want its call to end, and is left be. */
#include "tools/python/core/core.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

static unsigned long main_thread;
static struct sigaction pythons;
static _Atomic(tsvm_context *) watched_context;
static _Atomic(tsvm_loader *) watched_loader;

static void on_interrupt(int number) {
    pythons.sa_handler(number);
    tsvm_context_interrupt(watched_context);
    tsvm_loader_interrupt(watched_loader);
}

/* signal.signal replaces our handler without notice, so each call must look. That is a system
 * call, which the quickest calls share. */
static bool has_just_looked(void) {
    enum { SHARED_NS = 20000 };
    static int64_t last;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t ns = now.tv_sec * 1000000000 + now.tv_nsec;
    if (ns - last < SHARED_NS)
        return true;
    last = ns;
    return false;
}

static void install(void) {
    struct sigaction now;
    if (sigaction(SIGINT, NULL, &now) != 0 || now.sa_handler == on_interrupt ||
        now.sa_handler == SIG_DFL || now.sa_handler == SIG_IGN || now.sa_flags & SA_SIGINFO)
        return;
    PyObject *handler = PyObject_CallFunction(python.getsignal, "i", SIGINT);
    /* Another library's handler, put in front of ours, may pass the signal on to it. */
    bool is_pythons = !pythons.sa_handler || pythons.sa_handler == now.sa_handler;
    if (handler == python.default_int_handler && is_pythons) {
        pythons = now;
        now.sa_handler = on_interrupt;
        sigaction(SIGINT, &now, NULL);
    }
    Py_XDECREF(handler);
}

watch start_watching(tsvm_context *context, tsvm_loader *loader) {
    if (PyThread_get_thread_ident() != main_thread)
        return (watch){0};
    if (!has_just_looked())
        install();
    return (watch){true, atomic_exchange(&watched_context, context),
                   atomic_exchange(&watched_loader, loader)};
}

void stop_watching(watch outer) {
    if (outer.is_on) {
        watched_context = outer.context;
        watched_loader = outer.loader;
    }
}

PyObject *set_main_thread(PyObject *self, PyObject *ident) {
    main_thread = PyLong_AsUnsignedLong(ident);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}
