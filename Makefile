# Short names for the tasks in tasks.py.
PYTHON ?= python3
TASKS = demo test oldest newest lint cases docs

.PHONY: $(TASKS) bench

$(TASKS):
	$(PYTHON) tasks.py $@

bench:
	$(PYTHON) tasks.py bench $(JOBS)
