# SPDX-License-Identifier: GPL-2.0 OR MIT
# The reference and the section 3 pages both come from the comments in the C headers.
API_HEADERS := libhdc/include/hdc/hdc.h $(filter-out %/hdc.h,$(sort $(wildcard libhdc/include/hdc/*.h)))
API_SOURCES := libhdc/libhdc.map $(API_HEADERS)
API_DOC := LC_ALL=C awk -v release=$(VERSION) -f docs/generator/parse.awk -f
MAN_PAGES := $(BUILD)/share/man/man3/libhdc.3

all: $(MAN_PAGES)

$(MAN_PAGES): docs/generator/parse.awk docs/generator/man.awk $(API_SOURCES) debian/changelog
	@rm -rf $(@D) && mkdir -p $(@D) && echo "  MAN  $(@D)"
	$(Q)$(API_DOC) docs/generator/man.awk -v directory=$(@D) \
		-v date=$$(date -uI -d "$$(sed -n 's/^ -- .*>  //p' debian/changelog | head -n1)") $(API_SOURCES)

$(BUILD)/reference.md: docs/generator/parse.awk docs/generator/markdown.awk $(API_SOURCES)
	@mkdir -p $(@D) && echo "  DOC  $@"
	$(Q)$(API_DOC) docs/generator/markdown.awk $(API_SOURCES) >$@

.PHONY: reference
reference: $(BUILD)/reference.md
	$(Q)cp $< docs/reference.md
