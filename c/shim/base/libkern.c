/* Sorting, random numbers, CRCs and sets of CPUs. */
#include <sys/cpuset.h>
#include <sys/systm.h>

int copyin(const void *from, void *to, size_t length)
{
	if (from == NULL || to == NULL)
		return length == 0 ? 0 : EFAULT;
	memcpy(to, from, length);
	return 0;
}

int copyout(const void *from, void *to, size_t length)
{
	return copyin(from, to, length);
}

static void swap(char *a, char *b, size_t size)
{
	while (size-- > 0) {
		char kept = a[size];

		a[size] = b[size];
		b[size] = kept;
	}
}

/* Shell's sort. */
void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	char *first = items;

	for (size_t gap = count / 2; gap > 0; gap /= 2)
		for (size_t end = gap; end < count; end++)
			for (size_t i = end; i >= gap && compare(first + (i - gap) * size, first + i * size) > 0; i -= gap)
				swap(first + (i - gap) * size, first + i * size, size);
}

void *bsearch(const void *key, const void *items, size_t count, size_t size,
    int (*compare)(const void *, const void *))
{
	for (size_t low = 0, high = count; low < high;) {
		size_t middle = low + (high - low) / 2;
		char *item = (char *)items + middle * size;
		int order = compare(key, item);

		if (order == 0)
			return item;
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}

/* A counter, with its bits mixed. */
uint32_t arc4random(void)
{
	static uint64_t draws;
	uint64_t bits = atomic_fetchadd_64(&draws, 1) + 1;

	for (int round = 0; round < 3; round++)
		bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15;
	return bits >> 32;
}

uint32_t arc4random_uniform(uint32_t bound)
{
	return (uint64_t)arc4random() * bound >> 32;
}

void arc4random_buf(void *to, size_t length)
{
	while (length-- > 0)
		((u_char *)to)[length] = arc4random();
}

u_long random(void)
{
	return arc4random() >> 1;
}

static uint32_t reflected_crc(uint32_t polynomial, uint32_t crc, const u_char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		crc ^= bytes[i];
		for (int bit = 0; bit < NBBY; bit++)
			crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
	}
	return crc;
}

uint32_t crc32_raw(const void *bytes, size_t length, uint32_t crc)
{
	return reflected_crc(0xedb88320, crc, bytes, length);
}

uint32_t crc32(const void *bytes, size_t length)
{
	return ~crc32_raw(bytes, length, ~0U);
}

uint32_t calculate_crc32c(uint32_t crc, const u_char *bytes, u_int length)
{
	return reflected_crc(0x82f63b78, crc, bytes, length);
}

int CPU_COUNT(const cpuset_t *set)
{
	int count = 0;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		count += CPU_ISSET(cpu, set);
	return count;
}

int CPU_FFS(const cpuset_t *set)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, set))
			return cpu + 1;
	return 0;
}
