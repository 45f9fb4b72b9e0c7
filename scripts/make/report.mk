# template.c embeds the report's page with .incbin, which the compiler's dependency files miss.

$(call objects,clients/query/report/template.c): \
	$(wildcard clients/query/report/page/*)
