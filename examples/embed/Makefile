# Builds against an installed Plait. If pkg-config does not find it, add PREFIX/lib/pkgconfig to
# PKG_CONFIG_PATH.
CFLAGS ?= -O2 -Wall -Wextra

embed: embed.c
	$(CC) $(CFLAGS) $(LDFLAGS) $< $$(pkg-config --cflags --libs plait) \
	    -Wl,-rpath,$$(pkg-config --variable=libdir plait) -o $@
