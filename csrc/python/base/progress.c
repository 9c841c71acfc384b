// The poll behind gp_progress: it runs Python's signal handlers, and calls the progress reporter.
#include "python/base/progress.h"

#include "runtime/pipeline.h"

// NULL, or makes an object with report(done, total) and close() for each task that has a total.
static PyObject *make_reporter;
// A report may use gpuprim itself, which is then not reported on.
static _Thread_local bool is_reporting;

typedef struct polling {
    PyThreadState *thread;
    PyObject *reporter;
    const bool *updates;
    PyObject **postponed;
} polling;

// An exception that is already set stays.
static int close_reporter(PyObject *reporter) {
    PyObject *earlier[3];
    PyErr_Fetch(&earlier[0], &earlier[1], &earlier[2]);
    PyObject *answer = PyObject_CallMethod(reporter, "close", NULL);
    Py_XDECREF(answer);
    Py_DECREF(reporter);
    if (earlier[0] != NULL) PyErr_Restore(earlier[0], earlier[1], earlier[2]);
    return answer == NULL ? -1 : 0;
}

static int report(polling *w, long long done, long long total) {
    if (total == 0 || make_reporter == NULL || is_reporting) return 0;
    is_reporting = true;
    PyObject *make = Py_NewRef(make_reporter);
    if (w->reporter == NULL) w->reporter = PyObject_CallNoArgs(make);
    PyObject *answer =
        w->reporter == NULL ? NULL : PyObject_CallMethod(w->reporter, "report", "LL", done, total);
    Py_DECREF(make);
    Py_XDECREF(answer);
    is_reporting = false;
    if (answer == NULL || done < total) return answer == NULL ? -1 : 0;
    // Each pass has a reporter of its own.
    PyObject *finished = w->reporter;
    w->reporter = NULL;
    return close_reporter(finished);
}

int gp_postpone(PyObject **postponed) {
    if (*postponed != NULL)
        return gp_raise_with_note(gp_take_exception(),
                                  "gpuprim was stopped twice while it updated an array in place. "
                                  "That array is now partly updated, and the old values of that "
                                  "part are lost.");
    *postponed = gp_take_exception();
    return 0;
}

static int check_and_report(polling *w, int64_t done, int64_t total) {
    if (PyErr_CheckSignals() == 0 && (*w->postponed != NULL || report(w, done, total) == 0))
        return 0;
    return *w->updates ? gp_postpone(w->postponed) : -1;
}

gp_status gp_poll(void *context, int64_t done, int64_t total) {
    polling *w = context;
    PyEval_RestoreThread(w->thread);
    const int status = check_and_report(w, done, total);
    w->thread = PyEval_SaveThread();
    return status == 0 ? GP_OK : GP_INTERRUPTED;
}

int gp_perform_interruptibly(const gp_queue *queue, gp_task task, const void *spec,
                             gp_progress *progress, const bool *updates, PyObject **postponed) {
    progress->wants_reports = make_reporter != NULL;
    polling w = {PyEval_SaveThread(), NULL, updates, postponed};
    progress->context = &w;
    const gp_status status = gp_perform(queue, task, spec);
    progress->context = NULL;
    PyEval_RestoreThread(w.thread);
    const int outcome = gp_check_status(status);
    return w.reporter == NULL ? outcome : close_reporter(w.reporter) | outcome;
}

static PyObject *set_reporter(PyObject *module, PyObject *make) {
    PyObject *earlier = make_reporter;
    make_reporter = make == Py_None ? NULL : Py_NewRef(make);
    Py_XDECREF(earlier);
    return Py_NewRef(Py_None);
}

PyMethodDef gp_progress_methods[] = {{"set_reporter", set_reporter, METH_O, NULL}, {0}};
