<?php
/** Deleting the plugin deletes its key, its settings and its notes on comments. */

defined( 'WP_UNINSTALL_PLUGIN' ) || exit;

foreach ( array( 'tactful', 'tactful_error', 'tactful_after', 'tactful_erasures' ) as $tactful_name ) {
	delete_option( $tactful_name );
}
foreach ( array( 'decision', 'own', 'undecided', 'unsent', 'why' ) as $tactful_name ) {
	delete_metadata( 'comment', 0, "_tactful_$tactful_name", '', true );
}
