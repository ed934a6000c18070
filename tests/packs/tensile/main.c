/* read HOW PATH */
int read_file(const char *how, const char *path);

int main(int count, char **arguments)
{
    return count == 3 ? read_file(arguments[1], arguments[2]) : 2;
}
