<?php
// Installs the WordPress in the given folder, publishes a post, finds it again, and checks that no upgrade is due.

define('ABSPATH', "$argv[1]/");
define('DB_HOST', '127.0.0.1:' . getenv('DB_PORT'));
foreach (['DB_NAME', 'DB_USER', 'DB_PASSWORD'] as $name) {
    define($name, getenv($name));
}
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
define('WP_INSTALLING', true);
define('WP_SITEURL', 'http://localhost');
$table_prefix = 'wp_';
$_SERVER['HTTP_HOST'] = 'localhost';

function wp_new_blog_notification()
{
}

function expect($found, $expected)
{
    if ($found !== $expected) {
        throw new Exception(var_export($found, true));
    }
}

require ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn() => new WP_Error('offline', 'This test makes no requests'));
add_filter('wp_die_handler', fn() => fn($message) => throw new Exception(print_r($message, true)));
require ABSPATH . 'wp-settings.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install('Shoal', 'admin', 'admin@example.com', false, '', 'secret');
$EZSQL_ERROR = []; // the installer probes for tables that do not exist yet
$id = wp_insert_post(['post_title' => 'Shoals', 'post_content' => 'Fish 🐟', 'post_status' => 'publish', 'post_author' => 1]);
wp_set_post_tags($id, ['sea']);
update_post_meta($id, 'depth', 12);
wp_cache_flush();
$query = new WP_Query([
    's' => 'fish',
    'tag' => 'sea',
    'year' => (int) date('Y'),
    'meta_query' => [['key' => 'depth', 'value' => 10, 'compare' => '>', 'type' => 'NUMERIC']],
]);
expect([$query->found_posts, $query->posts[0]->post_content], [1, 'Fish 🐟']);
delete_expired_transients(true);
expect(dbDelta(wp_get_db_schema(), false), []);
expect($EZSQL_ERROR, []);
